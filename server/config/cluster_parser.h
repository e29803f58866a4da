#pragma once

#include <CLI/CLI.hpp>

#include "server/config/cluster_options.h"

namespace leveret {

// Adds the --cluster-* settings to a command line, and checks them together.
class ClusterParser {
 public:
  explicit ClusterParser(CLI::App& app);

  // Call this once every setting has been read. Returns nullopt for a standalone broker. Throws std::runtime_error.
  [[nodiscard]] std::optional<ClusterOptions> finish();

 private:
  CLI::App& app_;
  ClusterOptions options_;
  std::string etcd_addresses_;
  std::string advertised_;
  Milliseconds::rep lease_ = options_.lease.count();
};

}  // namespace leveret
