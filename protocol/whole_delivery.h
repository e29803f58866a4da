#pragma once

#include <string_view>

#include "protocol/frame.h"
#include "protocol/methods.h"

namespace leveret::protocol {

// A delivery whose body is one frame, as nearly all are.
struct WholeDelivery {
  static constexpr std::size_t method_overhead = sizeof(MethodId) + 1 + sizeof(std::uint64_t) + 1;
  // The size of the three frames, not counting the four string views below.
  static constexpr std::size_t overhead = method_overhead + ContentHeader::size + 3 * frame_overhead;

  ChannelNumber channel;
  std::string_view consumer_tag;
  std::uint64_t delivery_tag;
  std::string_view address;  // The exchange and the routing key, each as a short string.
  std::string_view properties;
  std::string_view body;  // Not empty.

  void write(Writer& writer) const {
    constexpr std::uint8_t not_redelivered = 0;
    const std::size_t method_size = method_overhead + consumer_tag.size() + address.size();
    const std::size_t header_size = ContentHeader::size + properties.size();

    write_frame_prefix(writer, FrameType::method, channel, method_size).integer(BasicDeliver::id);
    writer.short_string(consumer_tag).integer(delivery_tag).integer(not_redelivered).bytes(address).integer(frame_end);

    write_frame_prefix(writer, FrameType::header, channel, header_size);
    ContentHeader::write(writer, body.size()).bytes(properties).integer(frame_end);

    write_frame_prefix(writer, FrameType::body, channel, body.size()).bytes(body).integer(frame_end);
  }
};

}  // namespace leveret::protocol
