#include "server/net/server.h"

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/asio/ip/host_name.hpp>
#include <boost/asio/signal_set.hpp>
#include <csignal>
#include <cstdlib>
#include <fmt/format.h>
#include <list>
#include <malloc.h>
#include <memory>
#include <optional>

#include "common/version.h"
#include "server/base/log.h"
#include "server/http/session.h"
#include "server/net/event_loop.h"
#include "server/net/listener.h"
#include "server/net/service_manager.h"
#include "server/net/tls.h"
#include "storage/rocks_database.h"

namespace leveret {
namespace {

struct Service {
  const char* title;
  const char* protocol;  // As RabbitMQ's API names it.
  bool is_http;
  bool uses_tls;
};

struct Port {
  Service service;
  Listener listener;
  Port(boost::asio::io_context& io, const Service& served, const std::string& address, std::uint16_t number)
      : service(served), listener(io, served.title, address, number) {}
};

// So that what pending handlers hold can be destroyed before the broker that it refers to.
struct Io : boost::asio::io_context {
  using io_context::io_context;
  using io_context::shutdown;
};

class Server {
 public:
  // The ports and certificates come first, so that a failure to get them leaves no data directory behind.
  explicit Server(const Options& options)
      : options_(options),
        tls_(options.tls.certificate_file.empty() ? std::nullopt : std::optional<TlsContext>(options.tls)),
        ports_(listen()),
        directory_(options.data_directory),
        database_(open_database()),
        loop_(io_, *database_, options),
        node_{loop_.broker(),
              loop_.amqp().connections,
              *database_,
              options,
              [this] { loop_.begin_work(); },
              [this] { return usage(); },
              "leveret@" + boost::asio::ip::host_name(),
              loop_.broker().now()} {}

  void run() {
    std::vector<std::string> addresses;
    for (Port& port : ports_) {
      port.listener.start(descriptors_, [this, &port](Socket socket) { accept(std::move(socket), port.service); });
      node_.ports.push_back({port.service.protocol, port.listener.endpoint()});
      addresses.push_back(fmt::format("for {} on {}", port.service.title, port.listener.address()));
    }
    // So that leveretctl needs only the AMQP address.
    loop_.amqp().advertised = protocol::Table::build([&](protocol::FieldWriter& out) {
      for (const Port& port : ports_) {
        out.name(boost::to_lower_copy(std::string(port.service.title)) + "_port").int32(port.listener.endpoint().port);
      }
    });
    if (tls_) node_.certificate_expiry = tls_->expiry();
    await_signal();
    log::info("Leveret {} keeps its data in {}{}", version, directory_.path().string(),
              directory_is_new_ ? " (a new data directory: no earlier data was found there)" : "");
    log::info("listening {} and {}", fmt::join(addresses.begin(), addresses.end() - 1, ", "), addresses.back());
    service_manager::report_ready();
    try {
      io_.run();
    } catch (const std::exception& error) {
      // An operation is half done. A crash is safe, and destructors that went on with it would not be.
      log::error("{}", error.what());
      std::_Exit(EXIT_FAILURE);
    }
    if (node_.helper) node_.helper->join();
    io_.shutdown();
    log::info("stopped");
  }

 private:
  std::list<Port> listen() {
    std::list<Port> ports;
    const auto add = [&](const Service& service, std::uint16_t number) {
      ports.emplace_back(io_, service, options_.bind_address, number);
    };
    if (tls_) add({"AMQPS", "amqp/ssl", false, true}, options_.amqps_port);
    if (!options_.tls_only) add({"AMQP", "amqp", false, false}, options_.amqp_port);
    if (options_.https_port) add({"HTTPS", "https", true, true}, *options_.https_port);
    add({"HTTP", "http", true, false}, options_.http_port);
    return ports;
  }

  http::Node::Usage usage() {
    std::error_code unknown;
    const auto descriptors = std::distance(std::filesystem::directory_iterator("/proc/self/fd", unknown), {});
    return {loop_.monitor().resident_bytes(), loop_.monitor().free_disk_bytes(),
            static_cast<std::uint64_t>(descriptors), static_cast<std::uint64_t>(descriptors_.limit)};
  }

  std::unique_ptr<storage::Database> open_database() {
    storage::DatabaseOptions database_options = options_.database;
    database_options.open_files = descriptors_.database_files;
    database_options.on_damage = [](const std::string& cause) { log::error("cannot give back disk space: {}", cause); };
    database_options.on_torn_write = [](const std::string& text) { log::warning("{}", text); };
    return storage::open_rocks_database(directory_, database_options);
  }

  void accept(Socket socket, const Service& service) {
    const TlsContext* tls = service.uses_tls && tls_ ? &*tls_ : nullptr;
    std::optional<Peer> peer = greet(socket, service.uses_tls, options_.allows_remote_guest);
    if (!peer) return;
    if (service.is_http)
      return http::serve(node_, std::move(socket), tls != nullptr ? tls->new_stream() : nullptr, std::move(*peer));
    if (socket.native_handle() >= descriptors_.first_refused) peer->refusal = descriptors_.refusal();
    loop_.accept(std::move(socket), tls, std::move(*peer));
  }

  void await_signal() {
    signals_.async_wait([this](const boost::system::error_code&, int signal) {
      if (signal != SIGHUP) return stop(signal);
      service_manager::report_reloading();
      reload_certificate();
      reload_definitions();
      await_signal();
    });
  }

  void stop(int signal) {
    log::info("stopping on {}", signal == SIGTERM ? "SIGTERM" : "SIGINT");
    service_manager::report_stopping();
    for (Port& port : ports_) port.listener.close();
    loop_.stop();
  }

  void reload_certificate() {
    if (!tls_) return;
    try {
      *tls_ = TlsContext(options_.tls);
      node_.certificate_expiry = tls_->expiry();
      log::info("reloaded the certificate from {}", options_.tls.certificate_file);
    } catch (const std::runtime_error& error) {
      log::error("{}; keeping the certificate in use", error.what());
    }
  }

  // A reload of definitions ends later, and then reports that the service is ready.
  void reload_definitions() {
    if (options_.definitions_file.empty()) return service_manager::report_ready();
    loop_.reload_definitions();
  }

  const Options& options_;
  Io io_{1};
  boost::asio::signal_set signals_{io_, SIGTERM, SIGINT, SIGHUP};
  std::optional<TlsContext> tls_;
  std::list<Port> ports_;
  storage::DataDirectory directory_;
  bool directory_is_new_ = directory_.is_being_created();
  DescriptorBudget descriptors_ = DescriptorBudget::claim();
  std::unique_ptr<storage::Database> database_;
  EventLoop loop_;
  http::Node node_;
};

}  // namespace

void run_server(const Options& options) {
  // OpenSSL writes to sockets that may have closed, and a log reader may go away.
  std::signal(SIGPIPE, SIG_IGN);
  // The C library would otherwise put off merging small freed blocks, and then merge millions in one call.
  ::mallopt(M_MXFAST, 0);
  Server(options).run();
}

}  // namespace leveret
