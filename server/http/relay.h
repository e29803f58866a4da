#pragma once

#include <algorithm>
#include <boost/asio/experimental/awaitable_operators.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>
#include <string>

#include "server/http/cluster.h"

namespace leveret::http {

// Carries one request to the leader and its response back, as bytes. The request must ask the leader to close the
// connection after it, since that is how the response's end is known.
template <typename Stream>
class Relay {
 public:
  // The client has `write_time` to take each part of the response.
  Relay(Stream& client, Upstream& leader, std::chrono::seconds write_time)
      : client_(client), leader_(leader), write_time_(write_time) {}

  // `start` is what has been read of the request. Returns whether the leader answered at all.
  boost::asio::awaitable<bool> run(std::string start) {
    using boost::asio::experimental::awaitable_operators::operator||;
    co_await (send_request(std::move(start)) || return_response());
    co_return has_answered_;
  }

 private:
  static auto token(boost::system::error_code& error) {
    return boost::asio::redirect_error(boost::asio::use_awaitable, error);
  }

  // This ends only when it is cancelled, because a client may end its input and still wait for the response. The
  // buffer follows the size of the last read, since an event stream or a WebSocket may be quiet for days.
  boost::asio::awaitable<void> send_request(std::string bytes) {
    boost::system::error_code error;
    while (!error) {
      if (!co_await leader_.write(bytes)) break;
      bytes = std::string(std::clamp<std::size_t>(4 * bytes.size(), 256, 64U << 10U), '\0');
      const std::size_t count = co_await client_.async_read_some(boost::asio::buffer(bytes), token(error));
      bytes.resize(count);
    }
    leader_.end_output();
    boost::asio::steady_timer forever(client_.get_executor(), std::chrono::steady_clock::time_point::max());
    co_await forever.async_wait(token(error));
  }

  boost::asio::awaitable<void> return_response() {
    using boost::asio::experimental::awaitable_operators::operator||;
    boost::system::error_code error;
    while (!error) {
      std::string bytes;
      if (!co_await leader_.read(bytes)) break;
      has_answered_ = true;
      boost::asio::steady_timer timer(client_.get_executor(), write_time_);
      co_await (boost::asio::async_write(client_, boost::asio::buffer(bytes), token(error)) ||
                timer.async_wait(boost::asio::use_awaitable));
    }
  }

  Stream& client_;
  Upstream& leader_;
  std::chrono::seconds write_time_;
  bool has_answered_ = false;
};

}  // namespace leveret::http
