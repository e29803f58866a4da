#include "server/net/session.h"

#include "server/net/event_loop.h"

namespace leveret {

using boost::asio::error::would_block;

Session::Session(EventLoop& loop, Socket socket, Peer peer) : loop_(loop), socket_(std::move(socket)) {
  connection_ =
      std::make_unique<Connection>(loop.broker(), static_cast<Transport&>(*this), loop.buffer_pool(), std::move(peer));
  wake();
}

void Session::serve() {
  connection_->resume();
  if (connection_->phase() == Connection::Phase::dead) return close();
  if (connection_->has_output() && !waiting_to_write_) write();
  if (!connection_) return;
  if (has_ended_input_ && !connection_->has_output()) return close();

  // Closing outright with input unread would reset the socket, and the client might never read the last frame.
  if (connection_->phase() == Connection::Phase::finished && !connection_->has_output() &&
      !std::exchange(has_ended_output_, true)) {
    boost::system::error_code peer_is_gone;
    std::ignore = socket_.shutdown(Socket::shutdown_send, peer_is_gone);
  }
  if (connection_->wants_input() && !has_ended_input_) wait_until(Socket::wait_read, waiting_to_read_);
}

void Session::close() {
  const auto keep_alive = shared_from_this();
  boost::system::error_code ignored;
  std::ignore = socket_.close(ignored);
  connection_.reset();
  unlink();
  loop_.forget(keep_alive);
}

void Session::wake() { loop_.wake(*this); }

void Session::wait_until(Socket::wait_type event, bool& waiting) {
  if (std::exchange(waiting, true)) return;
  socket_.async_wait(event, [this, self = shared_from_this(), event, &waiting](const boost::system::error_code&) {
    waiting = false;
    if (!connection_) return;
    wake();
    if (event == Socket::wait_read) read();
  });
}

void Session::read() {
  const std::span<char> buffer = loop_.read_buffer();
  boost::system::error_code error;
  const std::size_t count = socket_.read_some(boost::asio::buffer(buffer.data(), buffer.size()), error);
  loop_.update_time();
  if (!error) return connection_->receive({buffer.data(), count});
  if (error == would_block) return;
  // A client that has said all it will may still be listening for the last answer.
  has_ended_input_ = true;
  if (connection_->phase() != Connection::Phase::finished) close();
}

void Session::write() {
  const std::string_view output = connection_->output();
  boost::system::error_code error;
  const std::size_t count = socket_.write_some(boost::asio::buffer(output), error);
  if (error && error != would_block) return close();
  connection_->sent(count);
  if (count < output.size()) {
    wait_until(Socket::wait_write, waiting_to_write_);
  } else if (connection_->has_output()) {
    wake();
  }
}

}  // namespace leveret
