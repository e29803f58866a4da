#pragma once

#include <boost/asio/awaitable.hpp>
#include <boost/asio/steady_timer.hpp>
#include <chrono>
#include <stdexcept>
#include <string>

#include "server/base/lifetime.h"
#include "server/clients/peer.h"
#include "server/net/socket_stream.h"

// Coroutines over a SocketStream. Each throws StreamError when the stream has ended or was closed.
namespace leveret {

template <typename T = void>
using Async = boost::asio::awaitable<T>;

struct StreamError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Starts the task after the caller has returned. Anything that it throws ends the program.
void spawn(boost::asio::io_context& io, Async<> task);
[[nodiscard]] Async<> sleep_for(std::chrono::milliseconds time);

[[nodiscard]] Async<> connect(SocketStream& stream, Endpoint remote);
[[nodiscard]] Async<> finish_handshake(SocketStream& stream);
// Waits for the event that `next` asks for.
[[nodiscard]] Async<> await_event(SocketStream& stream, Transfer::Next next);
// Appends at least one byte to `input`.
[[nodiscard]] Async<> read_more(SocketStream& stream, std::string& input);
// Reads no further, so that TLS can start after these bytes. Requires that it has not started yet.
[[nodiscard]] Async<std::string> read_exactly(SocketStream& stream, std::size_t count);
[[nodiscard]] Async<> write_all(SocketStream& stream, std::string_view bytes);

// Closes a stream unless this object is destroyed in time.
class Deadline {
 public:
  Deadline(SocketStream& stream, std::chrono::milliseconds time) : timer_(stream.socket().get_executor(), time) {
    timer_.async_wait(lifetime_.guard([this, &stream](const boost::system::error_code&) {
      has_passed_ = true;
      stream.close();
    }));
  }

  [[nodiscard]] std::string cause_of(const std::exception& error) const {
    return has_passed_ ? "no answer came in time" : error.what();
  }

 private:
  boost::asio::steady_timer timer_;
  bool has_passed_ = false;
  Lifetime lifetime_;
};

}  // namespace leveret
