#include "server/amqp/outbox.h"

namespace leveret {

void Outbox::send_content(protocol::ChannelNumber channel, const MessagePtr& message) {
  const std::string_view body = message->body();
  if (old_dialect_) [[unlikely]] {
    write_content_header(back(), channel, body.size(), old_dialect::readable_properties(message->properties()).view());
  } else {
    write_content_header(back(), channel, body.size(), message->properties());
  }
  if (body.size() < congested_bytes) return write_body(back_, channel, body, frame_max_);
  streams_.push_back({std::move(back_), message, body, channel});
  if (streams_.size() > 1) later_streams_bytes_ += streams_.back().size();
}

std::string_view Outbox::front() {
  if (streams_.empty()) return back_.view();
  Stream& stream = streams_.front();
  while (stream.frames.size() < congested_bytes / 2 && !stream.unframed.empty()) {
    const std::string_view part = stream.unframed.substr(0, frame_max_ - protocol::frame_overhead);
    write_body(stream.frames, stream.channel, part, frame_max_);
    stream.unframed.remove_prefix(part.size());
  }
  return stream.frames.view();
}

void Outbox::consume(std::size_t count) {
  if (streams_.empty()) {
    back_.consume(count);
    if (back_.empty()) pool_.give_back(std::move(back_));
    return;
  }
  streams_.front().frames.consume(count);
  if (streams_.front().size() > 0) return;
  pool_.give_back(std::move(streams_.front().frames));
  streams_.pop_front();
  if (!streams_.empty()) later_streams_bytes_ -= streams_.front().size();
}

[[gnu::noinline]] void Outbox::deliver_by_frames(protocol::ChannelNumber channel, std::string_view consumer_tag,
                                                 std::uint64_t delivery_tag, const MessagePtr& message) {
  send(channel, protocol::BasicDeliver{consumer_tag, delivery_tag, false, message->exchange(), message->routing_key()});
  send_content(channel, message);
}

[[gnu::noinline]] void Outbox::borrow_buffer() {
  back_ = pool_.take();
  transport_.wake();
}

}  // namespace leveret
