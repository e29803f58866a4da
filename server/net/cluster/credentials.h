#pragma once

#include <optional>
#include <string>

#include "server/config/cluster_options.h"
#include "server/net/tls.h"

namespace leveret {

// The contents of the files that a node's options name.
struct ClusterCredentials {
  // Throws std::runtime_error, naming the file and the cause.
  explicit ClusterCredentials(const ClusterOptions& options);

  std::string secret;
  std::string etcd_password;
  std::optional<TlsContext> etcd_tls;  // Absent if no address needs it.
};

}  // namespace leveret
