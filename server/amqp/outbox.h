#pragma once

#include <list>
#include <string_view>

#include "protocol/method_codec.h"
#include "protocol/whole_delivery.h"
#include "server/amqp/buffer_pool.h"
#include "server/amqp/old_dialect.h"
#include "server/amqp/transport.h"
#include "server/broker/message.h"

namespace leveret {

// The bytes that one connection has yet to send. A large body is framed a part at a time as the socket takes it, so
// that many consumers of one message do not each hold a copy.
class Outbox {
 public:
  Outbox(Transport& transport, BufferPool& pool) : transport_(transport), pool_(pool) {}

  void set_frame_max(std::size_t frame_max) { frame_max_ = frame_max; }
  void use_old_dialect() { old_dialect_ = true; }
  [[nodiscard]] bool uses_old_dialect() const { return old_dialect_; }

  template <typename Method>
  void send(protocol::ChannelNumber channel, const Method& method) {
    write_method(back(), channel, method, old_dialect_ ? old_dialect::from_modern(Method::id) : Method::id);
  }
  // For a message that has not been delivered before.
  void deliver(protocol::ChannelNumber channel, std::string_view consumer_tag, std::uint64_t delivery_tag,
               const MessagePtr& message) {
    const std::string_view body = message->body();
    if (body.empty() || body.size() > frame_max_ - protocol::frame_overhead || body.size() >= congested_bytes ||
        old_dialect_) [[unlikely]]
      return deliver_by_frames(channel, consumer_tag, delivery_tag, message);
    protocol::WholeDelivery{consumer_tag, delivery_tag, message->address(), message->properties(), body}.write(back(),
                                                                                                               channel);
  }
  // The header and body frames that follow a method.
  void send_content(protocol::ChannelNumber channel, const MessagePtr& message);
  // For appending whole frames.
  [[nodiscard]] protocol::Buffer& back() {
    if (back_.capacity() == 0) borrow_buffer();
    return back_;
  }

  // The next bytes to write, valid until any other call. Empty only when there are none.
  [[nodiscard]] std::string_view front();
  void consume(std::size_t count);

  [[nodiscard]] bool empty() const { return back_.empty() && streams_.empty(); }
  // Deliveries wait in their queues while this holds.
  [[nodiscard]] bool is_congested() const { return back_.size() >= congested_bytes || !streams_.empty(); }
  // Whether it takes, though congested, a delivery that would otherwise be dropped.
  [[nodiscard]] bool can_stretch() const { return back_.size() + later_streams_bytes_ < overflowing_bytes / 2; }
  // The client's requests wait too. Deliveries that can wait never cause this, so a client that writes without reading
  // while it consumes is not deadlocked.
  [[nodiscard]] bool is_overflowing() const { return back_.size() + later_streams_bytes_ >= overflowing_bytes; }

 private:
  static constexpr std::size_t congested_bytes = 256U << 10U;
  static constexpr std::size_t overflowing_bytes = 8U << 20U;

  // Frames ready to go, and then the rest of a body.
  struct Stream {
    protocol::Buffer frames;
    MessagePtr message;
    std::string_view unframed;
    protocol::ChannelNumber channel;

    [[nodiscard]] std::size_t size() const { return frames.size() + unframed.size(); }
  };

  void deliver_by_frames(protocol::ChannelNumber channel, std::string_view consumer_tag, std::uint64_t delivery_tag,
                         const MessagePtr& message);
  void borrow_buffer();

  Transport& transport_;
  BufferPool& pool_;
  std::size_t frame_max_ = protocol::smallest_frame_max;
  bool old_dialect_ = false;
  std::list<Stream> streams_;
  std::size_t later_streams_bytes_ = 0;  // All but the first.
  protocol::Buffer back_;
};

}  // namespace leveret
