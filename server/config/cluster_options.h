#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "server/base/clock.h"

namespace leveret {

struct EtcdOptions {
  struct Address {
    std::string host;
    std::uint16_t port = 2379;
    bool uses_tls = false;
  };

  std::vector<Address> addresses;
  std::string authority_file;  // Empty for the system's authorities.
  std::string certificate_file;
  std::string key_file;
  std::string user;
  std::string password_file;
};

struct ClusterOptions {
  EtcdOptions etcd;
  std::string name = "leveret";
  std::string node;
  std::uint16_t port = 25672;
  std::string advertised_host;                   // Empty for the address that is bound, or else the machine's name.
  std::optional<std::uint16_t> advertised_port;  // Nullopt for the port that is bound.
  std::string secret_file;
  std::size_t min_copies = 2;
  Milliseconds lease{2000};
  bool uses_tls = false;
};

}  // namespace leveret
