#include "server/net/session.h"

#include "server/net/event_loop.h"

namespace leveret {

using boost::asio::error::would_block;

Session::Session(EventLoop& loop, Socket socket, const TlsContext* tls, Peer peer)
    : loop_(loop), socket_(std::move(socket)) {
  if (tls != nullptr) tls_.emplace(*tls, socket_.native_handle(), peer.address);
  connection_ =
      std::make_unique<Connection>(loop.broker(), static_cast<Transport&>(*this), loop.amqp(), std::move(peer));
  wake();
}

void Session::serve() {
  connection_->resume();
  if (connection_->phase() == Connection::Phase::dead) return close();
  if (connection_->has_output() && !waiting_to_write_) write();
  if (!connection_) return;
  // A client that has ended its input may still have frames that are not handled, or be waiting for the last answer.
  const bool is_finished = connection_->phase() == Connection::Phase::finished;
  const bool owes_answer = is_finished && connection_->has_output();
  if (has_ended_input_ && !connection_->is_blocked() && !owes_answer) return close();

  // Closing outright with input unread would reset the socket, and the client might never read the last frame.
  if (is_finished && !owes_answer && !connection_->awaits_hang_up()) end_output();
  if (connection_->wants_input() && !has_ended_input_) wait_until(read_needs_, waiting_to_read_);
}

void Session::close() {
  const auto keep_alive = shared_from_this();
  if (tls_ && !has_ended_output_) tls_->end_output();
  boost::system::error_code ignored;
  std::ignore = socket_.close(ignored);
  connection_.reset();
  unlink();
  loop_.forget(keep_alive);
}

void Session::wake() { loop_.wake(*this); }

void Session::wait_until(Socket::wait_type event, bool& waiting) {
  if (std::exchange(waiting, true)) return;
  socket_.async_wait(event, [this, self = shared_from_this(), &waiting](const boost::system::error_code&) {
    waiting = false;
    if (!connection_) return;
    wake();
    if (&waiting != &waiting_to_read_) return;
    read();
    loop_.between_reads();
  });
}

void Session::read() {
  const std::span<char> buffer = loop_.read_buffer();
  const auto [count, next] = tls_ ? tls_->read(buffer) : read_plain(buffer);
  loop_.update_time();
  read_needs_ = next == Transfer::Next::wait_to_write ? Socket::wait_write : Socket::wait_read;
  if (count > 0) connection_->receive({buffer.data(), count});
  if (!connection_->has_output()) acknowledge_now();
  has_ended_input_ = next == Transfer::Next::ended;
}

// A client that leaves Nagle's algorithm on, as Node's amqplib does, keeps back its last bytes until TCP acknowledges
// the ones before. With no reply to carry that, it would come 40 ms late.
void Session::acknowledge_now() {
  const int on = 1;
  ::setsockopt(socket_.native_handle(), IPPROTO_TCP, TCP_QUICKACK, &on, sizeof on);
}

void Session::write() {
  const std::string_view output = connection_->output();
  const auto [count, next] = tls_ ? tls_->write(output) : write_plain(output);
  if (next == Transfer::Next::ended) return close();
  connection_->sent(count);
  if (next != Transfer::Next::ready) {
    wait_until(next == Transfer::Next::wait_to_read ? Socket::wait_read : Socket::wait_write, waiting_to_write_);
  } else if (connection_->has_output()) {
    wake();
  }
}

Transfer Session::read_plain(std::span<char> buffer) {
  boost::system::error_code error;
  const std::size_t count = socket_.read_some(boost::asio::buffer(buffer.data(), buffer.size()), error);
  return {count, error && error != would_block ? Transfer::Next::ended : Transfer::Next::wait_to_read};
}

Transfer Session::write_plain(std::string_view bytes) {
  boost::system::error_code error;
  const std::size_t count = socket_.write_some(boost::asio::buffer(bytes), error);
  if (error && error != would_block) return {0, Transfer::Next::ended};
  return {count, count < bytes.size() ? Transfer::Next::wait_to_write : Transfer::Next::ready};
}

void Session::end_output() {
  if (std::exchange(has_ended_output_, true)) return;
  if (tls_) tls_->end_output();
  boost::system::error_code peer_is_gone;
  std::ignore = socket_.shutdown(Socket::shutdown_send, peer_is_gone);
}

}  // namespace leveret
