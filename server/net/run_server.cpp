#include "server/net/run_server.h"

#include <boost/asio/signal_set.hpp>
#include <csignal>
#include <cstdlib>
#include <fmt/format.h>
#include <malloc.h>
#include <optional>

#include "common/version.h"
#include "server/base/log.h"
#include "server/net/server.h"
#include "server/net/service_manager.h"
#include "storage/rocks_database.h"

namespace leveret {
namespace {

std::unique_ptr<storage::Database> open_database(storage::DataDirectory& directory, storage::DatabaseOptions options,
                                                 int open_files) {
  options.open_files = open_files;
  options.on_damage = [](const std::string& cause) { log::error("cannot give back disk space: {}", cause); };
  options.on_torn_write = [](const std::string& text) { log::warning("{}", text); };
  return storage::open_rocks_database(directory, options);
}

void await_signal(boost::asio::io_context& io, boost::asio::signal_set& signals, Server& server) {
  signals.async_wait([&](const boost::system::error_code&, int signal) {
    if (signal == SIGHUP) {
      server.reload();
      return await_signal(io, signals, server);
    }
    log::info("stopping on {}", signal == SIGTERM ? "SIGTERM" : "SIGINT");
    service_manager::report_stopping();
    server.close_ports();
    server.stop_broker([&io] { io.stop(); });
  });
}

}  // namespace

void run_server(const Options& options) {
  // OpenSSL writes to sockets that may have closed, and a log reader may go away.
  std::signal(SIGPIPE, SIG_IGN);
  // The C library would otherwise put off merging small freed blocks, and then merge millions in one call.
  ::mallopt(M_MXFAST, 0);

  boost::asio::io_context io(1);
  boost::asio::signal_set signals(io, SIGTERM, SIGINT, SIGHUP);
  // These two are declared before the server, so that they outlive its broker. They are opened after it, so that a
  // failure to get the ports or the certificate leaves no data directory behind.
  std::optional<storage::DataDirectory> claimed;
  std::unique_ptr<storage::Database> database;
  Server server(io, options);
  storage::DataDirectory& directory = claimed.emplace(options.data_directory);
  const bool is_new = directory.is_being_created();
  database = open_database(directory, options.database, server.descriptors().database_files);
  server.start_broker(*database);
  await_signal(io, signals, server);

  log::info("Leveret {} keeps its data in {}{}", version, directory.path().string(),
            is_new ? " (a new data directory: no earlier data was found there)" : "");
  const std::vector<std::string> ports = server.describe_ports();
  log::info("listening {} and {}", fmt::join(ports.begin(), ports.end() - 1, ", "), ports.back());
  service_manager::report_ready();
  try {
    io.run();
  } catch (const std::exception& error) {
    // An operation is half done. A crash is safe, and destructors that went on with it would not be.
    log::error("{}", error.what());
    std::_Exit(EXIT_FAILURE);
  }
  log::info("stopped");
}

}  // namespace leveret
