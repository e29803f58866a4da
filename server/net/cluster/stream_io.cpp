#include "server/net/cluster/stream_io.h"

#include <array>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/use_awaitable.hpp>

namespace leveret {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;

[[noreturn]] void fail_as_ended(const SocketStream& stream) {
  const std::string failure = stream.tls_failure();
  throw StreamError(failure.empty() ? "the connection was closed" : failure);
}

// The room is on the stack, so that a coroutine which waits for a quiet stream keeps none.
Transfer read_and_append(SocketStream& stream, std::string& input) {
  std::array<char, 2 * TlsStream::record_bytes> room;
  const Transfer read = stream.read(room);
  input.append(room.data(), read.count);
  return read;
}

}  // namespace

void spawn(asio::io_context& io, Async<> task) {
  asio::post(io, [&io, task = std::move(task)]() mutable {
    asio::co_spawn(io, std::move(task), [](const std::exception_ptr& thrown) {
      if (thrown) std::rethrow_exception(thrown);
    });
  });
}

Async<> sleep_for(std::chrono::milliseconds time) {
  asio::steady_timer timer(co_await asio::this_coro::executor, time);
  co_await timer.async_wait(asio::use_awaitable);
}

Async<> connect(SocketStream& stream, Endpoint remote) {
  using asio::ip::tcp;
  Socket& socket = stream.socket();
  error_code error;
  tcp::resolver resolver(socket.get_executor());
  const std::string port = std::to_string(remote.port);
  const auto found = co_await resolver.async_resolve(remote.host, port, tcp::resolver::numeric_service,
                                                     asio::redirect_error(asio::use_awaitable, error));
  for (const tcp::endpoint endpoint : found) {
    if (stream.was_closed()) break;
    std::ignore = socket.close(error);
    co_await socket.async_connect(endpoint, asio::redirect_error(asio::use_awaitable, error));
    if (!error) break;
  }
  if (stream.was_closed()) fail_as_ended(stream);
  if (error || socket.non_blocking(true, error) || socket.set_option(tcp::no_delay(true), error))
    throw StreamError(error.message());
}

Async<> finish_handshake(SocketStream& stream) {
  for (auto next = stream.handshake(); next != Transfer::Next::ready; next = stream.handshake())
    co_await await_event(stream, next);
}

Async<> await_event(SocketStream& stream, Transfer::Next next) {
  error_code error;
  if (next == Transfer::Next::ended) fail_as_ended(stream);
  co_await stream.socket().async_wait(event_for(next), asio::redirect_error(asio::use_awaitable, error));
  if (error || stream.was_closed()) fail_as_ended(stream);
}

Async<> read_more(SocketStream& stream, std::string& input) {
  while (true) {
    const Transfer read = read_and_append(stream, input);
    if (read.count > 0) co_return;
    co_await await_event(stream, read.next);
  }
}

Async<std::string> read_exactly(SocketStream& stream, std::size_t count) {
  std::string bytes(count, '\0');
  error_code error;
  co_await asio::async_read(stream.socket(), asio::buffer(bytes), asio::redirect_error(asio::use_awaitable, error));
  if (error || stream.was_closed()) fail_as_ended(stream);
  co_return bytes;
}

Async<> write_all(SocketStream& stream, std::string_view bytes) {
  while (!bytes.empty()) {
    const Transfer written = stream.write(bytes);
    bytes.remove_prefix(written.count);
    if (written.next != Transfer::Next::ready) co_await await_event(stream, written.next);
  }
}

}  // namespace leveret
