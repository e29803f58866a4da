#pragma once

#include <array>
#include <boost/asio/compose.hpp>
#include <boost/asio/post.hpp>
#include <boost/beast/core/buffers_range.hpp>
#include <boost/beast/core/role.hpp>
#include <boost/container/static_vector.hpp>

#include "protocol/buffer.h"
#include "server/net/socket_stream.h"

namespace leveret {

// A SocketStream with the interface that Beast wants. Unlike Asio's TLS stream, it owns no buffer while it is idle.
class AsyncStream {
 public:
  using executor_type = Socket::executor_type;  // NOLINT(readability-identifier-naming): Asio chooses the name.
  using Signature = void(boost::system::error_code, std::size_t);

  explicit AsyncStream(SocketStream& stream) : stream_(stream) {}

  [[nodiscard]] executor_type get_executor() { return stream_.socket().get_executor(); }

  auto async_read_some(const auto& buffers, auto&& handler) {
    return transfer([this, buffers] { return read(buffers); }, handler);
  }
  auto async_write_some(const auto& buffers, auto&& handler) {
    return transfer([this, buffers] { return write(buffers); }, handler);
  }

  friend void beast_close_socket(AsyncStream& stream) { stream.stream_.close(); }
  template <typename Handler>
  friend void async_teardown(boost::beast::role_type, AsyncStream& stream, Handler&& handler) {
    stream.stream_.end_output();
    boost::asio::post(stream.get_executor(),
                      [done = std::forward<Handler>(handler)]() mutable { done(boost::system::error_code()); });
  }

 private:
  // The first attempt is posted, since a handler must not be called from within the call that takes it.
  template <typename Handler>
  auto transfer(const auto& attempt, Handler& handler) {
    auto step = [this, attempt, has_started = false](auto& self, boost::system::error_code = {}) mutable {
      if (!std::exchange(has_started, true)) return boost::asio::post(get_executor(), std::move(self));
      const Transfer done = attempt();
      if (done.count > 0 || done.next == Transfer::Next::ready) return self.complete({}, done.count);
      if (done.next == Transfer::Next::ended) return self.complete(boost::asio::error::eof, 0);
      stream_.socket().async_wait(event_for(done.next), std::move(self));
    };
    return boost::asio::async_compose<Handler, Signature>(std::move(step), handler, stream_.socket());
  }

  Transfer read(const auto& buffers) {
    if (unread_.empty()) {
      std::array<char, 4 * TlsStream::record_bytes> room;
      const Transfer done = stream_.read(room);
      if (done.count == 0) return done;
      stream_.acknowledge_now();
      unread_.append({room.data(), done.count});
    }
    const std::size_t count = boost::asio::buffer_copy(buffers, boost::asio::buffer(unread_.view()));
    unread_.consume(count);
    if (unread_.empty()) unread_ = {};
    return {count};
  }

  Transfer write(const auto& buffers) {
    boost::container::static_vector<boost::asio::const_buffer, 16> parts;
    for (const boost::asio::const_buffer part : boost::beast::buffers_range_ref(buffers)) {
      if (part.size() > 0 && parts.size() < decltype(parts)::static_capacity) parts.push_back(part);
    }
    return parts.empty() ? Transfer() : stream_.write({parts.data(), parts.size()});
  }

  SocketStream& stream_;
  protocol::Buffer unread_;
};

}  // namespace leveret
