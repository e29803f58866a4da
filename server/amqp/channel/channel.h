#pragma once

#include "server/amqp/channel/channel_context.h"
#include "server/amqp/channel/consuming.h"
#include "server/amqp/channel/publishing.h"
#include "server/amqp/channel/topology.h"
#include "server/amqp/channel/transactions.h"

namespace leveret {

// An open channel. It hands each frame to the part that deals with it.
class Channel {
 public:
  Channel(ConnectionContext& connection, ChannelOwner& owner, protocol::ChannelNumber number)
      : context_(connection, owner, number) {}
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;

  [[nodiscard]] const ChannelContext& context() const { return context_; }
  [[nodiscard]] const Publishing& publishing() const { return publishing_; }
  [[nodiscard]] Publishing& publishing() { return publishing_; }
  [[nodiscard]] const Consuming& consuming() const { return consuming_; }
  [[nodiscard]] bool is_paused() const { return context_.is_paused(); }
  [[nodiscard]] protocol::FrameType expected_frame() const { return publishing_.expected_frame(); }

  // These require a frame of the expected type.
  [[nodiscard]] protocol::MaybeError handle_method(protocol::MethodId id, protocol::Reader& arguments);
  [[nodiscard]] protocol::MaybeError handle_content(const protocol::Frame& frame);
  [[nodiscard]] protocol::MaybeError take_publishes(std::string_view& input, std::size_t max_payload,
                                                    const Slice& slice) {
    return publishing_.take_publishes(input, max_payload, slice);
  }
  // Ends a run of frames for this channel.
  void flush() { publishing_.flush_confirms(); }
  // Must be called before the channel is destroyed.
  void close() {
    flush();
    topology_.close();
    consuming_.close();
  }

  [[nodiscard]] protocol::MaybeError handle(const protocol::ChannelFlow& flow);
  [[nodiscard]] protocol::MaybeError handle(const old_dialect::AccessRequest& request);

 private:
  ChannelContext context_;
  Publishing publishing_{context_};
  Consuming consuming_{context_};
  Topology topology_{context_};
  Transactions transactions_{context_, publishing_, consuming_};
};

}  // namespace leveret
