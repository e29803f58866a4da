#include "server/net/socket_session.h"

#include "server/net/event_loop.h"

namespace leveret {

void SocketSession::serve() {
  connection_->resume();
  if (connection_->state() == ServedConnection::State::dead) return close();
  if (connection_->has_output() && !waiting_to_write_) write();
  if (!connection_) return;
  const Ending ending = due_ending(has_ended_input_, false);
  if (ending == Ending::everything) return close();
  if (ending == Ending::output) stream_.end_output();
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

// Among large bodies, only enough is read into the buffer to find where the next one goes. Whatever else lands there
// has to be copied. Those reads share one slice, since the connection starts another for each.
void SocketSession::read() {
  constexpr std::size_t bytes_between_bodies = 512;
  constexpr std::size_t buffers_per_turn = 6;
  const std::span<char> buffer = loop_.read_buffer();
  const Slice slice = loop_.start_slice();
  std::size_t total = 0;
  do {
    const std::span<char> room = stream_.is_plain() ? connection_->body_room() : std::span<char>();
    const bool reads_little = !room.empty() || (total == 0 && stream_.is_plain() && connection_->expects_large_body());
    if (!read_once(room, reads_little ? buffer.first(bytes_between_bodies) : buffer) || !reads_little) break;
    total += room.size() + bytes_between_bodies;
  } while (total < buffers_per_turn * buffer.size() && connection_->wants_input() && !slice.is_over());
  if (!connection_->will_answer()) stream_.acknowledge_now();
}

bool SocketSession::read_once(std::span<char> body_room, std::span<char> buffer) {
  const auto [count, next] = body_room.empty() ? stream_.read(buffer) : stream_.read_plain(body_room, buffer);
  loop_.update_time();
  read_needs_ = event_for(next);
  has_ended_input_ = next == Transfer::Next::ended;
  const std::size_t in_room = std::min(count, body_room.size());
  if (in_room > 0) connection_->receive_in_body_room(in_room);
  if (count > in_room) connection_->receive({buffer.data(), count - in_room});
  return count == body_room.size() + buffer.size();
}

Transfer SocketSession::write_parts() {
  OutputParts parts;
  connection_->gather_output(parts);
  if (parts.size() == 1) return stream_.write(parts.front());
  boost::container::static_vector<boost::asio::const_buffer, OutputParts::static_capacity> buffers;
  for (const std::string_view part : parts) buffers.push_back(boost::asio::buffer(part));
  return stream_.write({buffers.data(), buffers.size()});
}

// Each write lets a backlog refill the outbox. With only one in a turn, a consumer could not keep up with many
// publishers, whose turns are long.
void SocketSession::write() {
  const std::size_t bytes_per_turn = stream_.is_plain() ? 1U << 20U : 256U << 10U;
  const Slice slice = loop_.start_slice();
  for (std::size_t total = 0; connection_->has_output();) {
    if (total >= bytes_per_turn || (total > 0 && slice.is_out_of_time())) return wake();
    // TLS would make a record of each part.
    const auto [count, next] = stream_.is_plain() ? write_parts() : stream_.write(connection_->output());
    if (next == Transfer::Next::ended) return close();
    connection_->sent(count);
    if (next != Transfer::Next::ready) return wait_until(event_for(next), waiting_to_write_);
    total += count;
  }
}

}  // namespace leveret
