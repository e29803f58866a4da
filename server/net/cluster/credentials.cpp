#include "server/net/cluster/credentials.h"

#include <algorithm>
#include <boost/algorithm/string/trim.hpp>
#include <fmt/core.h>

#include "common/text_file.h"

namespace leveret {
namespace {

// Whoever sees a handshake can test guesses at the secret, so it must not be short.
constexpr std::size_t shortest_secret = 16;

std::string read_secret(const std::string& path) { return boost::trim_copy(read_text_file(path, 1)); }

}  // namespace

ClusterCredentials::ClusterCredentials(const ClusterOptions& options) : secret(read_secret(options.secret_file)) {
  if (secret.size() < shortest_secret) {
    throw std::runtime_error(
        fmt::format("--cluster-secret-file: {} has under {} characters; 'openssl rand -hex 32' makes a secret",
                    options.secret_file, shortest_secret));
  }
  if (!options.etcd.password_file.empty()) etcd_password = read_secret(options.etcd.password_file);
  if (std::ranges::any_of(options.etcd.addresses, &EtcdOptions::Address::uses_tls)) etcd_tls.emplace(options.etcd);
}

}  // namespace leveret
