#include "server/amqp/outbox.h"

namespace leveret {

void Outbox::send_content(protocol::ChannelNumber channel, const MessagePtr& message) {
  const std::size_t body_size = message->body_size();
  if (old_dialect_) [[unlikely]] {
    write_content_header(back(), channel, body_size, old_dialect::readable_properties(message->properties()).view());
  } else {
    write_content_header(back(), channel, body_size, message->properties());
  }
  if (body_size < large_body_bytes) return write_body(back_, channel, message->body(), frame_max_);
  LargeBody& large = large_bodies_.emplace_back(LargeBody{std::move(back_), {message, channel, frame_max_}, 0});
  if (large_bytes_ >= congested_bytes) excess_large_bytes_ += large.excess_bytes = large.size();
  large_bytes_ += large.size();
}

std::string_view Outbox::front() {
  if (run_.to) end_run();
  if (large_bodies_.empty()) return back_.view();
  LargeBody& large = large_bodies_.front();
  if (constexpr std::size_t wanted = congested_bytes / 2; large.frames.size() < wanted) {
    OutputParts parts;
    large.body.gather(parts, wanted - large.frames.size());
    for (const std::string_view part : parts) {
      large.frames.append(part);
      large.body.consume(part.size());
    }
  }
  return large.frames.view();
}

void Outbox::gather(OutputParts& parts) {
  if (run_.to) end_run();
  std::size_t room = largest_write;
  for (const LargeBody& large : large_bodies_) {
    if (!large.frames.empty()) parts.push_back(large.frames.view());
    large.body.gather(parts, room);
    if (is_full(parts) || large.size() >= room) return;
    room -= large.size();
  }
  if (!back_.empty()) parts.push_back(back_.view());
}

void Outbox::consume(std::size_t count) {
  while (!large_bodies_.empty()) {
    LargeBody& large = large_bodies_.front();
    const std::size_t taken = std::min(count, large.size());
    const std::size_t framed = std::min(taken, large.frames.size());
    large.frames.consume(framed);
    large.body.consume(taken - framed);
    large_bytes_ -= taken;
    count -= taken;
    if (large.size() > 0) return;
    pools_.frames.give_back(std::move(large.frames));
    large_bodies_.pop_front();
    if (!large_bodies_.empty()) excess_large_bytes_ -= large_bodies_.front().excess_bytes;
  }
  back_.consume(count);
  if (back_.empty()) pools_.frames.give_back(std::move(back_));
}

[[gnu::noinline]] void Outbox::deliver_by_frames(const DeliveryTarget& to, std::uint64_t delivery_tag,
                                                 const MessagePtr& message) {
  send(to.channel,
       protocol::BasicDeliver{to.consumer_tag, delivery_tag, false, message->exchange(), message->routing_key()});
  send_content(to.channel, message);
}

[[gnu::noinline]] void Outbox::start_run(const DeliveryTargetPtr& to, std::uint64_t first_tag) {
  if (run_.to) {
    frame_run();
  } else {
    run_.messages = pools_.runs.take();
    transport_.wake();
  }
  run_.to = to;
  run_.next_tag = first_tag;
  run_.bytes_for_each = protocol::WholeDelivery::overhead + to->consumer_tag.size();
}

[[gnu::flatten]] void Outbox::frame_run() {
  if (back_.capacity() == 0) back_ = pools_.frames.take();
  const protocol::ChannelNumber channel = run_.to->channel;
  const std::string_view consumer_tag = run_.to->consumer_tag;
  std::uint64_t tag = run_.next_tag - run_.messages.size();
  protocol::Writer writer = back_.extend(std::exchange(run_.bytes, 0));
  for (const MessagePtr& message : run_.messages) {
    protocol::WholeDelivery{channel, consumer_tag, tag++, message->address(), message->properties(), message->body()}
        .write(writer);
  }
  assert(writer.position() == back_.view().end());
  run_.messages.clear();
  run_.annotation_bytes = 0;
}

void Outbox::end_run() {
  frame_run();
  run_.to = nullptr;
  pools_.runs.give_back(std::move(run_.messages));
}

[[gnu::noinline]] void Outbox::prepare_back() {
  if (run_.to) return end_run();
  back_ = pools_.frames.take();
  transport_.wake();
}

}  // namespace leveret
