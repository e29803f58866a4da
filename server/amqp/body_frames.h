#pragma once

#include <array>
#include <cstddef>

#include "protocol/frame.h"
#include "server/clients/output_parts.h"
#include "server/message/message.h"

namespace leveret {

// A body of this size or more is sent from its message, and the next that its publisher sends is expected to be large
// too. For a smaller one, copying costs less than the further system calls.
inline constexpr std::size_t large_body_bytes = 32U << 10U;

// The frames of one body that have yet to be sent. Their payloads stay in the message.
class BodyFrames {
 public:
  // Requires that the body is not empty.
  BodyFrames(MessagePtr message, protocol::ChannelNumber channel, std::size_t frame_max);

  [[nodiscard]] std::size_t size() const { return framed_size_ - sent_; }
  // Adds the next bytes to `parts`, until it is full or has been given at least `wanted` bytes.
  void gather(OutputParts& parts, std::size_t wanted) const;
  void consume(std::size_t count) { sent_ += count; }

 private:
  using Prefix = std::array<char, protocol::frame_prefix_size>;

  MessagePtr message_;
  std::size_t frame_max_;
  std::size_t framed_size_;
  std::size_t sent_ = 0;
  Prefix full_prefix_{};
  Prefix short_prefix_{};  // For a last frame that is not full.
};

}  // namespace leveret
