#pragma once

#include <boost/smart_ptr/intrusive_ref_counter.hpp>
#include <list>
#include <string>
#include <vector>

#include "protocol/method_codec.h"
#include "protocol/whole_delivery.h"
#include "server/amqp/body_frames.h"
#include "server/amqp/old_dialect.h"
#include "server/base/buffer_pool.h"
#include "server/clients/transport.h"
#include "server/message/message.h"

namespace leveret {

// Whom a delivery is for. It is shared, because the delivery may be framed after its consumer has gone.
struct DeliveryTarget : boost::intrusive_ref_counter<DeliveryTarget, boost::thread_unsafe_counter> {
  DeliveryTarget(protocol::ChannelNumber number, std::string tag) : channel(number), consumer_tag(std::move(tag)) {}
  protocol::ChannelNumber channel;
  std::string consumer_tag;
};
using DeliveryTargetPtr = boost::intrusive_ptr<const DeliveryTarget>;

// What one connection has yet to send, in order: large bodies, then whole frames, then a run of deliveries.
//
// Messages are framed as late as possible. A run of deliveries to one consumer waits as pointers until the socket is
// written, so all of a fanout's connections frame their runs in one buffer that stays in the processor's cache. A large
// body is sent from its message, so that its consumers do not each need a copy.
class Outbox {
 public:
  struct Pools {
    BufferPool<protocol::Buffer, 8U << 20U> frames;
    BufferPool<std::vector<MessagePtr>, 256U << 10U> runs;
  };

  Outbox(Transport& transport, Pools& pools) : transport_(transport), pools_(pools) {}

  void set_frame_max(std::size_t frame_max) {
    frame_max_ = frame_max;
    if (!old_dialect_) largest_in_run_ = std::min(frame_max - protocol::frame_overhead, large_body_bytes - 1);
  }
  void use_old_dialect() {
    old_dialect_ = true;
    largest_in_run_ = 0;
  }
  [[nodiscard]] bool uses_old_dialect() const { return old_dialect_; }

  template <typename Method>
  void send(protocol::ChannelNumber channel, const Method& method) {
    write_method(back(), channel, method, old_dialect_ ? old_dialect::from_modern(Method::id) : Method::id);
  }
  // Sends the header and body frames that follow a method.
  void send_content(protocol::ChannelNumber channel, const MessagePtr& message);
  // Sends a first delivery. A redelivery must use send() and send_content() instead.
  void deliver(const DeliveryTargetPtr& to, std::uint64_t delivery_tag, const MessagePtr& message) {
    if (message->body_size() == 0 || message->body_size() > largest_in_run_) [[unlikely]]
      return deliver_by_frames(*to, delivery_tag, message);
    if (to != run_.to || delivery_tag != run_.next_tag) start_run(to, delivery_tag);
    run_.messages.push_back(message);
    run_.bytes += run_.bytes_for_each + message->address().size() + message->properties().size() + message->body_size();
    run_.annotation_bytes += message->annotations().bytes().size();
    ++run_.next_tag;
  }
  // Returns the buffer to append whole frames to.
  [[nodiscard]] protocol::Buffer& back() {
    if (run_.to || back_.capacity() == 0) prepare_back();
    return back_;
  }

  // Returns the next bytes to write, valid until any other call. The view is empty only if the outbox is.
  [[nodiscard]] std::string_view front();
  // Like front(), but leaves large bodies where they are.
  void gather(OutputParts& parts);
  void consume(std::size_t count);

  [[nodiscard]] bool empty() const { return back_bytes() == 0 && large_bodies_.empty(); }
  // Deliveries wait in their queues while the outbox is congested.
  [[nodiscard]] bool is_congested() const { return back_bytes() + large_bytes_ >= congested_bytes; }
  // Whether the outbox, even if congested, takes a delivery that would otherwise be dropped.
  [[nodiscard]] bool has_spare_room() const { return excess_bytes() < overflowing_bytes / 2; }
  // While the outbox overflows, the connection is blocked. Deliveries that can wait never cause this, so a consumer
  // that writes without reading is not deadlocked.
  [[nodiscard]] bool is_overflowing() const { return excess_bytes() >= overflowing_bytes; }

 private:
  static constexpr std::size_t congested_bytes = 256U << 10U;
  // Bounds the time of one write, and what it reads from the disk.
  static constexpr std::size_t largest_write = 1280U << 10U;
  static constexpr std::size_t overflowing_bytes = 8U << 20U;

  // Frames ready to go, and then the rest of a body.
  struct LargeBody {
    protocol::Buffer frames;
    BodyFrames body;
    std::size_t excess_bytes;  // Its first size if the large bodies before it congested the outbox, and otherwise zero.

    [[nodiscard]] std::size_t size() const { return frames.size() + body.size(); }
  };

  // Deliveries with consecutive tags.
  struct Run {
    DeliveryTargetPtr to;  // Null when there is no run.
    std::uint64_t next_tag = 0;
    std::vector<MessagePtr> messages;
    std::size_t bytes_for_each = 0;    // The framing bytes that each delivery adds to its message.
    std::size_t bytes = 0;             // The size of the run once it is framed.
    std::size_t annotation_bytes = 0;  // Annotations are never sent, but use memory until the run is framed.
  };

  [[nodiscard]] std::size_t back_bytes() const { return back_.size() + run_.bytes + run_.annotation_bytes; }
  // Leaves out the first large body, and those taken before the outbox was congested, since one may be of any size.
  [[nodiscard]] std::size_t excess_bytes() const { return back_bytes() + excess_large_bytes_; }
  void deliver_by_frames(const DeliveryTarget& to, std::uint64_t delivery_tag, const MessagePtr& message);
  void start_run(const DeliveryTargetPtr& to, std::uint64_t first_tag);
  void frame_run();
  void end_run();
  void prepare_back();

  Run run_;
  protocol::Buffer back_;
  std::list<LargeBody> large_bodies_;
  std::size_t frame_max_ = protocol::smallest_frame_max;
  std::size_t largest_in_run_ = protocol::smallest_frame_max - protocol::frame_overhead;
  bool old_dialect_ = false;
  std::size_t large_bytes_ = 0;
  std::size_t excess_large_bytes_ = 0;
  Transport& transport_;
  Pools& pools_;
};

}  // namespace leveret
