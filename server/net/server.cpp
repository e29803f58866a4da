#include "server/net/server.h"

#include <boost/asio/signal_set.hpp>
#include <csignal>
#include <cstdlib>

#include "server/broker/log.h"
#include "server/http/health.h"
#include "server/net/event_loop.h"
#include "server/net/listener.h"
#include "server/version.h"
#include "storage/data_directory.h"
#include "storage/rocks_database.h"

namespace leveret {

void run_server(const Options& options) {
  boost::asio::io_context io(1);
  boost::asio::signal_set stop_signals(io, SIGTERM, SIGINT);

  // The ports come first, so that a failure to get them leaves no data directory behind.
  Listener amqp(io, "AMQP", options.bind_address, options.amqp_port);
  Listener http(io, "HTTP", options.bind_address, options.http_port);
  storage::DataDirectory directory(options.data_directory);
  const DescriptorBudget descriptors = DescriptorBudget::claim();
  storage::DatabaseOptions database_options = options.database;
  database_options.open_files = descriptors.database_files;
  const auto database = storage::open_rocks_database(directory, database_options);
  EventLoop loop(io, *database, options);

  amqp.start(descriptors, [&](Socket socket) {
    const bool has_room = socket.native_handle() < descriptors.first_refused;
    loop.accept(std::move(socket), has_room ? "" : descriptors.refusal());
  });
  http.start(descriptors, serve_health);
  stop_signals.async_wait([&](const boost::system::error_code&, int signal) {
    log::info("stopping on {}", signal == SIGTERM ? "SIGTERM" : "SIGINT");
    amqp.close();
    http.close();
    loop.stop();
  });

  log::info("Leveret {} keeps its data in {}", version, directory.path().string());
  log::info("listening for AMQP on {} and for HTTP on {}", amqp.address(), http.address());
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
