#include "server/check_config.h"

#include <fmt/core.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <map>

#include "server/broker/log.h"
#include "server/load_definitions.h"
#include "server/net/tls.h"
#include "server/scratch_broker.h"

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
}

}  // namespace

void check_config(const Options& options) {
  if (!options.tls.certificate_file.empty()) std::ignore = TlsContext(options.tls);
  check_bind_address(options.bind_address);
  check_ports_differ(options);
  load_definitions(ScratchBroker(options.limits).broker(), options);

  const std::filesystem::path data = std::filesystem::absolute(options.data_directory).lexically_normal();
  const std::filesystem::file_status status = std::filesystem::status(data);
  if (exists(status) && !is_directory(status)) {
    throw std::runtime_error(fmt::format("--data-dir: {} is not a directory", data.string()));
  }
  log::info("the configuration is valid; the data directory {} {}", data.string(),
            exists(status) ? "exists" : "would be new");
}

}  // namespace leveret
