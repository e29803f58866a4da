// Reading a large body straight into its message. As the start of a body frame is taken, the unread input becomes the
// prefix of a shorter frame with the rest. The last byte always comes that way, so the frame's end is checked, and the
// message is published, as any other's.

#include <algorithm>
#include <array>

#include "server/amqp/connection.h"

namespace leveret {

std::span<char> Connection::body_room() {
  using namespace protocol;
  if (is_blocked_ || phase_ != Phase::open || unread_.size() < frame_prefix_size) return {};
  const ParsedFrame parsed = parse_frame(unread_.view(), handshake_.tuning().frame_max);
  const std::size_t payload_size = parsed.size - frame_overhead;
  const std::string_view received = unread_.view().substr(frame_prefix_size);
  // A read has room for the rest of a small frame and for many more, which is worth more than the copy.
  constexpr std::size_t fewest_missing_bytes = 8192;
  if (parsed.frame.type != FrameType::body || payload_size < received.size() + fewest_missing_bytes) return {};
  Channel* channel = channels_.find(parsed.frame.channel);
  const std::span<char> room = channel != nullptr ? channel->publishing().body_room(payload_size) : std::span<char>();
  if (room.empty()) return {};
  const std::size_t copied = received.copy(room.data(), received.size());
  take_start_of_body_frame(copied);
  return room.subspan(copied, payload_size - copied - 1);
}

void Connection::receive_in_body_room(std::size_t count) {
  note_received(count);
  take_start_of_body_frame(count);
}

void Connection::take_start_of_body_frame(std::size_t count) {
  using namespace protocol;
  const ParsedFrame parsed = parse_frame(unread_.view(), handshake_.tuning().frame_max);
  channels_.find(parsed.frame.channel)->publishing().fill_body(count);
  std::array<char, frame_prefix_size> prefix{};
  Writer writer(prefix.data());
  write_frame_prefix(writer, FrameType::body, parsed.frame.channel, parsed.size - frame_overhead - count);
  unread_.replace({prefix.data(), prefix.size()}, parsed.size - count);
}

}  // namespace leveret
