#include "server/amqp/body_frames.h"

#include <algorithm>
#include <utility>

namespace leveret {

BodyFrames::BodyFrames(MessagePtr message, protocol::ChannelNumber channel, std::size_t frame_max)
    : message_(std::move(message)), frame_max_(frame_max), framed_size_(message_->body_size()) {
  using namespace protocol;
  const std::size_t full_payload = frame_max - frame_overhead;
  framed_size_ += (message_->body_size() + full_payload - 1) / full_payload * frame_overhead;
  Writer full(full_prefix_.data());
  write_frame_prefix(full, FrameType::body, channel, full_payload);
  Writer last(short_prefix_.data());
  write_frame_prefix(last, FrameType::body, channel, message_->body_size() % full_payload);
}

void BodyFrames::gather(OutputParts& parts, std::size_t wanted) const {
  static constexpr auto end = static_cast<char>(protocol::frame_end);
  const std::size_t full_payload = frame_max_ - protocol::frame_overhead;
  std::size_t skipped = sent_ % frame_max_;
  for (std::size_t frame = sent_ / frame_max_; frame * frame_max_ < std::min(framed_size_, sent_ + wanted); ++frame) {
    const std::string_view payload = message_->body_start((frame + 1) * full_payload).substr(frame * full_payload);
    const Prefix& prefix = payload.size() == full_payload ? full_prefix_ : short_prefix_;
    for (const std::string_view part : {std::string_view(prefix.data(), prefix.size()), payload, {&end, 1}}) {
      if (is_full(parts)) return;
      if (skipped < part.size()) parts.push_back(part.substr(skipped));
      skipped -= std::min(skipped, part.size());
    }
  }
}

}  // namespace leveret
