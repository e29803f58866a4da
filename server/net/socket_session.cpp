#include "server/net/socket_session.h"

#include "server/net/event_loop.h"

namespace leveret {

void SocketSession::serve() {
  connection_->resume();
  if (connection_->state() == ServedConnection::State::dead) return close();
  if (connection_->has_output() && !waiting_to_write_) write();
  if (!connection_) return;
  // A client that has ended its input may still have frames that are not handled, or be waiting for the last answer.
  const bool is_finished = connection_->state() == ServedConnection::State::finished;
  const bool owes_answer = is_finished && connection_->has_output();
  if (has_ended_input_ && !connection_->is_blocked() && !owes_answer) return close();

  // Closing outright with input unread would reset the socket, and the client might never read the last frame.
  if (is_finished && !owes_answer && !connection_->awaits_hang_up()) stream_.end_output();
  if (connection_->wants_input() && !has_ended_input_) wait_until(read_needs_, waiting_to_read_);
}

void SocketSession::wait_until(Socket::wait_type event, bool& waiting) {
  if (std::exchange(waiting, true)) return;
  stream_.socket().async_wait(event, [this, self = shared_from_this(), &waiting](const boost::system::error_code&) {
    waiting = false;
    if (!connection_) return;
    wake();
    if (&waiting != &waiting_to_read_) return;
    read();
    loop_.between_reads();
  });
}

void SocketSession::read() {
  const std::span<char> buffer = loop_.read_buffer();
  const auto [count, next] = stream_.read(buffer);
  loop_.update_time();
  read_needs_ = event_for(next);
  if (count > 0) connection_->receive({buffer.data(), count});
  if (!connection_->has_output()) stream_.acknowledge_now();
  has_ended_input_ = next == Transfer::Next::ended;
}

void SocketSession::write() {
  const std::string_view output = connection_->output();
  const auto [count, next] = stream_.write(output);
  if (next == Transfer::Next::ended) return close();
  connection_->sent(count);
  if (next != Transfer::Next::ready) {
    wait_until(event_for(next), waiting_to_write_);
  } else if (connection_->has_output()) {
    wake();
  }
}

}  // namespace leveret
