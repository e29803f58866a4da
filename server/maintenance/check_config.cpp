#include "server/maintenance/check_config.h"

#include <array>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <fmt/core.h>
#include <map>
#include <set>

#include "server/base/log.h"
#include "server/definitions/load_definitions.h"
#include "server/definitions/scratch_broker.h"
#include "server/net/cluster/credentials.h"
#include "server/net/tls.h"
#include "storage/rocks_database.h"

namespace leveret {
namespace {

void check_bind_address(const std::string& address) {
  boost::asio::io_context io;
  boost::system::error_code error;
  boost::asio::ip::tcp::resolver(io).resolve(address, "0", error);
  if (error) throw std::runtime_error(fmt::format("--bind: cannot resolve '{}': {}", address, error.message()));
}

void check_ports_differ(const Options& options) {
  std::map<std::uint16_t, const char*> taken;
  const auto take = [&](const char* option, std::uint16_t port) {
    const auto [first, is_new] = taken.emplace(port, option);
    if (!is_new && port != 0)
      throw std::runtime_error(fmt::format("{} and {} are both {}", first->second, option, port));
  };
  if (!options.tls_only) take("--amqp-port", options.amqp_port);
  if (!options.tls.certificate_file.empty()) take("--amqps-port", options.amqps_port);
  take("--http-port", options.http_port);
  if (options.https_port) take("--https-port", *options.https_port);
  if (options.mqtt.port) take("--mqtt-port", *options.mqtt.port);
  if (options.mqtt.tls_port) take("--mqtts-port", *options.mqtt.tls_port);
  if (options.cluster) take("--cluster-port", options.cluster->port);
}

struct StoredUsers {
  bool is_blank = true;  // A start makes the default user only if the broker is blank.
  std::set<std::string> names;
};

StoredUsers read_stored_users(const std::filesystem::path& data) {
  using storage::KeyRange;
  using storage::Space;
  StoredUsers stored;
  const std::array ranges{KeyRange::of(Space::user), KeyRange::of(Space::virtual_host)};
  storage::peek_at_database(data, ranges, [&](const storage::Key& key, std::string_view record) {
    stored.is_blank = false;
    if (key.space == Space::user) stored.names.insert(Catalog::name_of_user(key, record));
  });
  return stored;
}

// `first_start` has the users that a start on a new data directory would have.
void check_anonymous_user(const Options& options, const Users& first_start, const std::filesystem::path& data,
                          bool has_database) {
  const std::string& name = options.anonymous_user;
  if (name.empty() || definitions_have_user(options, name)) return;
  StoredUsers stored;
  try {
    if (has_database) stored = read_stored_users(data);
  } catch (const storage::Error& error) {
    return log::warning("--anonymous-user is not checked: {}", error.what());
  }
  if (stored.is_blank ? first_start.find(name) != nullptr : stored.names.contains(name)) return;
  throw std::runtime_error(fmt::format("--anonymous-user: no user '{}' is stored or defined", name));
}

}  // namespace

void check_config(const Options& options) {
  if (!options.tls.certificate_file.empty()) std::ignore = TlsContext(options.tls);
  if (options.cluster) std::ignore = ClusterCredentials(*options.cluster);
  check_bind_address(options.bind_address);
  check_ports_differ(options);
  ScratchBroker scratch(options.limits);
  load_definitions(scratch.broker(), options);

  const std::filesystem::path data = std::filesystem::absolute(options.data_directory).lexically_normal();
  std::error_code unknown;
  const std::filesystem::file_status status = std::filesystem::status(data, unknown);
  if (exists(status) && !is_directory(status)) {
    throw std::runtime_error(fmt::format("--data-dir: {} is not a directory", data.string()));
  }
  const bool has_database = storage::DataDirectory::check(data);
  check_anonymous_user(options, scratch.broker().users(), data, has_database);
  log::info("the configuration is valid; the data directory {} {}", data.string(),
            exists(status) ? "exists" : "would be new");
}

}  // namespace leveret
