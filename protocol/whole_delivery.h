#pragma once

#include <string_view>

#include "protocol/frame.h"
#include "protocol/methods.h"

namespace leveret::protocol {

// A delivery whose body is one frame, as nearly all are. It is measured once, and written in one piece.
struct WholeDelivery {
  std::string_view consumer_tag;
  std::uint64_t delivery_tag;
  std::string_view address;  // The exchange and the routing key, each as a short string.
  std::string_view properties;
  std::string_view body;  // Not empty.

  void write(Buffer& out, ChannelNumber channel) const {
    constexpr std::uint8_t not_redelivered = 0;
    const std::size_t method_size =
        sizeof(MethodId) + 1 + consumer_tag.size() + sizeof delivery_tag + sizeof not_redelivered + address.size();
    const std::size_t header_size = ContentHeader::size + properties.size();
    Writer writer = out.extend(method_size + header_size + body.size() + 3 * frame_overhead);

    write_frame_prefix(writer, FrameType::method, channel, method_size).integer(BasicDeliver::id);
    writer.short_string(consumer_tag).integer(delivery_tag).integer(not_redelivered).bytes(address).integer(frame_end);

    write_frame_prefix(writer, FrameType::header, channel, header_size);
    ContentHeader::write(writer, body.size()).bytes(properties).integer(frame_end);

    write_frame_prefix(writer, FrameType::body, channel, body.size()).bytes(body).integer(frame_end);
  }
};

}  // namespace leveret::protocol
