#include "server/net/service_manager.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/local/datagram_protocol.hpp>
#include <chrono>
#include <cstdlib>
#include <string>

#include "server/base/log.h"

namespace leveret::service_manager {
namespace {

void notify(const std::string& state) {
  using Datagrams = boost::asio::local::datagram_protocol;
  const char* variable = std::getenv("NOTIFY_SOCKET");
  if (variable == nullptr || *variable == '\0') return;
  std::string address = variable;
  if (address.starts_with('@')) address.front() = '\0';  // An abstract socket.
  try {
    boost::asio::io_context io;
    Datagrams::socket(io, Datagrams()).send_to(boost::asio::buffer(state), Datagrams::endpoint(address));
  } catch (const boost::system::system_error& error) {
    log::warning("cannot notify the service manager at {}: {}", variable, error.code().message());
  }
}

}  // namespace

void report_ready() { notify("READY=1"); }

void report_reloading() {
  const auto now = std::chrono::floor<std::chrono::microseconds>(std::chrono::steady_clock::now().time_since_epoch());
  notify(fmt::format("RELOADING=1\nMONOTONIC_USEC={}", now.count()));
}

void report_stopping() { notify("STOPPING=1"); }

}  // namespace leveret::service_manager
