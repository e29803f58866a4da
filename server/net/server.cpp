#include "server/net/server.h"

#include <boost/asio/signal_set.hpp>
#include <csignal>
#include <cstdlib>
#include <memory>
#include <optional>

#include "server/broker/log.h"
#include "server/definitions/import.h"
#include "server/http/health.h"
#include "server/net/event_loop.h"
#include "server/net/listener.h"
#include "server/net/tls.h"
#include "server/version.h"
#include "storage/rocks_database.h"

namespace leveret {
namespace {

class Server {
 public:
  // The ports and certificates come first, so that a failure to get them leaves no data directory behind.
  explicit Server(const Options& options)
      : options_(options),
        tls_(options.tls.certificate_file.empty() ? std::nullopt : std::optional<TlsContext>(options.tls)),
        amqp_(listen_if(!options.tls_only, "AMQP", options.amqp_port)),
        amqps_(listen_if(tls_.has_value(), "AMQPS", options.amqps_port)),
        http_(io_, "HTTP", options.bind_address, options.http_port),
        directory_(options.data_directory),
        database_(open_database()),
        loop_(io_, *database_, options) {}

  void run() {
    if (amqp_) amqp_->start(descriptors_, [this](Socket socket) { accept(std::move(socket), nullptr); });
    if (amqps_ && tls_)
      amqps_->start(descriptors_, [this, tls = &*tls_](Socket socket) { accept(std::move(socket), tls); });
    http_.start(descriptors_, serve_health);
    await_signal();

    log::info("Leveret {} keeps its data in {}", version, directory_.path().string());
    std::string ports;
    if (amqps_) ports += fmt::format("AMQPS on {}{} for ", amqps_->address(), amqp_ ? "," : " and");
    if (amqp_) ports += fmt::format("AMQP on {} and for ", amqp_->address());
    log::info("listening for {}HTTP on {}", ports, http_.address());
    try {
      io_.run();
    } catch (const std::exception& error) {
      // An operation is half done. A crash is safe, and destructors that went on with it would not be.
      log::error("{}", error.what());
      std::_Exit(EXIT_FAILURE);
    }
    log::info("stopped");
  }

 private:
  std::unique_ptr<Listener> listen_if(bool wanted, const std::string& purpose, std::uint16_t port) {
    return wanted ? std::make_unique<Listener>(io_, purpose, options_.bind_address, port) : nullptr;
  }

  std::unique_ptr<storage::Database> open_database() {
    storage::DatabaseOptions database_options = options_.database;
    database_options.open_files = descriptors_.database_files;
    database_options.on_damage = [](const std::string& cause) { log::error("cannot give back disk space: {}", cause); };
    return storage::open_rocks_database(directory_, database_options);
  }

  void accept(Socket socket, const TlsContext* tls) {
    const bool has_room = socket.native_handle() < descriptors_.first_refused;
    loop_.accept(std::move(socket), tls, has_room ? "" : descriptors_.refusal());
  }

  void await_signal() {
    signals_.async_wait([this](const boost::system::error_code&, int signal) {
      if (signal != SIGHUP) return stop(signal);
      reload_certificate();
      reload_definitions();
      await_signal();
    });
  }

  void stop(int signal) {
    log::info("stopping on {}", signal == SIGTERM ? "SIGTERM" : "SIGINT");
    if (amqp_) amqp_->close();
    if (amqps_) amqps_->close();
    http_.close();
    loop_.stop();
  }

  void reload_certificate() {
    if (!tls_) return;
    try {
      *tls_ = TlsContext(options_.tls);
      log::info("reloaded the certificate from {}", options_.tls.certificate_file);
    } catch (const std::runtime_error& error) {
      log::error("{}; keeping the certificate in use", error.what());
    }
  }

  void reload_definitions() {
    if (options_.definitions_file.empty()) return;
    try {
      loop_.reload_definitions();
      log::info("reloaded the definitions from {}", options_.definitions_file);
    } catch (const InvalidDefinitions& error) {
      log::error("{}; nothing was changed", error.what());
    }
  }

  const Options& options_;
  boost::asio::io_context io_{1};
  boost::asio::signal_set signals_{io_, SIGTERM, SIGINT, SIGHUP};
  std::optional<TlsContext> tls_;
  std::unique_ptr<Listener> amqp_;
  std::unique_ptr<Listener> amqps_;
  Listener http_;
  storage::DataDirectory directory_;
  DescriptorBudget descriptors_ = DescriptorBudget::claim();
  std::unique_ptr<storage::Database> database_;
  EventLoop loop_;
};

}  // namespace

void run_server(const Options& options) {
  // OpenSSL writes to sockets that may have closed, and a log reader may go away.
  std::signal(SIGPIPE, SIG_IGN);
  Server(options).run();
}

}  // namespace leveret
