#pragma once

#include <optional>

#include "protocol/frame.h"
#include "protocol/method_codec.h"
#include "protocol/methods.h"

namespace leveret::protocol {

// A publish whose three frames lie together, as nearly all do.
struct WholePublish {
  BasicPublish method;
  std::string_view properties;  // Not yet validated.
  std::string_view body;
  std::size_t size;

  // Nothing if `input` starts with anything else, or with a publish that has anything wrong with it.
  [[nodiscard]] static std::optional<WholePublish> parse(std::string_view input, ChannelNumber channel,
                                                         std::size_t max_payload) {
    std::string_view rest = input;
    const auto next_payload = [&](FrameType type) {
      const ParsedFrame parsed = parse_frame(rest, max_payload);
      const bool is_next =
          parsed.status == FrameStatus::complete && parsed.frame.type == type && parsed.frame.channel == channel;
      rest.remove_prefix(is_next ? parsed.size : rest.size());
      return is_next ? parsed.frame.payload : std::string_view();
    };
    Reader arguments(next_payload(FrameType::method));
    if (arguments.integer<MethodId>() != BasicPublish::id) return std::nullopt;
    const auto method = read_method<BasicPublish>(arguments);
    Reader content(next_payload(FrameType::header));
    const ContentHeader header = ContentHeader::read(content);
    const std::string_view body = header.body_size > 0 ? next_payload(FrameType::body) : std::string_view();
    if (!arguments.ok() || !content.ok() || header.class_id != basic_class || header.body_size != body.size())
      return std::nullopt;
    return WholePublish{method, content.rest(), body, input.size() - rest.size()};
  }
};

}  // namespace leveret::protocol
