#include "server/net/run_server.h"

#include <boost/asio/signal_set.hpp>
#include <csignal>
#include <cstdlib>
#include <fmt/format.h>
#include <malloc.h>
#include <optional>

#include "common/version.h"
#include "server/base/log.h"
#include "server/net/cluster/member.h"
#include "server/net/server.h"
#include "server/net/service_manager.h"
#include "storage/rocks_database.h"

namespace leveret {
namespace {

storage::DatabaseOptions database_options(const Options& options, const Server& server) {
  storage::DatabaseOptions database = options.database;
  database.open_files = server.descriptors().database_files;
  database.on_damage = [](const std::string& cause) { log::error("cannot give back disk space: {}", cause); };
  database.on_torn_write = [](const std::string& text) { log::warning("{}", text); };
  return database;
}

// What a standalone broker and a cluster's node do alike.
class Program {
 public:
  explicit Program(const Options& options) : options_(options) {}

  [[nodiscard]] boost::asio::io_context& io() { return io_; }

  // `stop` is called at SIGTERM or SIGINT, and must lead to io().stop().
  void run(Server& server, bool has_new_directory, const std::vector<std::string>& ports, std::function<void()> stop) {
    stop_ = std::move(stop);
    await_signal(server);
    log::info("Leveret {} keeps its data in {}{}", version,
              std::filesystem::absolute(options_.data_directory).lexically_normal().string(),
              has_new_directory ? " (a new data directory: no earlier data was found there)" : "");
    log::info("listening {} and {}", fmt::join(ports.begin(), ports.end() - 1, ", "), ports.back());
    service_manager::report_ready();
    try {
      io_.run();
    } catch (const std::exception& error) {
      // An operation is half done. A crash is safe, and destructors that went on with it would not be.
      log::error("{}", error.what());
      std::_Exit(EXIT_FAILURE);
    }
  }

 private:
  void await_signal(Server& server) {
    signals_.async_wait([this, &server](const boost::system::error_code&, int signal) {
      if (signal == SIGHUP) {
        server.reload();
        return await_signal(server);
      }
      log::info("stopping on {}", signal == SIGTERM ? "SIGTERM" : "SIGINT");
      service_manager::report_stopping();
      server.close_ports();
      stop_();
    });
  }

  const Options& options_;
  boost::asio::io_context io_{1};
  boost::asio::signal_set signals_{io_, SIGTERM, SIGINT, SIGHUP};
  std::function<void()> stop_;
};

void run_alone(Program& program, const Options& options) {
  // These two are declared before the server, so that they outlive its broker. They are opened after it, so that a
  // failure to get the ports or the certificate leaves no data directory behind.
  std::optional<storage::DataDirectory> claimed;
  std::unique_ptr<storage::Database> database;
  Server server(program.io(), options);
  storage::DataDirectory& directory = claimed.emplace(options.data_directory);
  const bool is_new = directory.is_being_created();
  database = storage::open_rocks_database(directory, database_options(options, server));
  if (directory.forget_disk_id()) log::warning("this data was a cluster's copy; started alone, it cannot join again");
  server.start_broker(*database);
  program.run(server, is_new, server.describe_ports(), [&] { server.stop_broker([&] { program.io().stop(); }); });
}

// A node ends only when it has no broker, so the member's database may close before the server is destroyed.
void run_in_cluster(Program& program, const Options& options, const ClusterOptions& cluster) {
  Server server(program.io(), options);
  ClusterMember member(program.io(), server, options, cluster, database_options(options, server));
  std::vector<std::string> ports = server.describe_ports();
  ports.insert(ports.begin(), member.describe_port());
  program.run(server, member.has_new_directory(), ports, [&] { member.leave([&] { program.io().stop(); }); });
  if (member.refusal().empty()) return;
  throw std::runtime_error(fmt::format("cannot join with {}: {}", options.data_directory.string(), member.refusal()));
}

}  // namespace

void run_server(const Options& options) {
  // OpenSSL writes to sockets that may have closed, and a log reader may go away.
  std::signal(SIGPIPE, SIG_IGN);
  // The C library would otherwise put off merging small freed blocks, and then merge millions in one call.
  ::mallopt(M_MXFAST, 0);

  Program program(options);
  if (options.cluster) {
    run_in_cluster(program, options, *options.cluster);
  } else {
    run_alone(program, options);
  }
  log::info("stopped");
}

}  // namespace leveret
