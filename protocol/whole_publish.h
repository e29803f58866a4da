#pragma once

#include <optional>
#include <string_view>

#include "protocol/frame.h"
#include "protocol/methods.h"

namespace leveret::protocol {

// A publish whose three frames are consecutive in the input, as nearly all are.
struct WholePublish {
  std::string_view exchange;
  std::string_view routing_key;
  bool mandatory = false;
  std::string_view properties;  // Not yet validated.
  std::string_view body;
  std::size_t size = 0;

  // Returns nullopt unless `input` starts with a complete, well-formed publish of the usual shape.
  [[nodiscard]] static std::optional<WholePublish> parse(std::string_view input, ChannelNumber channel,
                                                         std::size_t max_payload) {
    std::string_view rest = input;
    const auto take_frame = [&](FrameType type, std::string_view& payload) {
      if (rest.size() < frame_overhead || rest[0] != static_cast<char>(type)) return false;
      const std::size_t payload_size = load_integer<std::uint32_t>(&rest[3]);
      if (load_integer<ChannelNumber>(&rest[1]) != channel || payload_size > max_payload ||
          payload_size + frame_overhead > rest.size() ||
          rest[frame_prefix_size + payload_size] != static_cast<char>(frame_end))
        return false;
      payload = {&rest[frame_prefix_size], payload_size};
      rest.remove_prefix(payload_size + frame_overhead);
      return true;
    };

    WholePublish publish;
    std::string_view method;
    if (!take_frame(FrameType::method, method) || !publish.read_method(method)) return std::nullopt;
    std::string_view header;
    if (!take_frame(FrameType::header, header) || header.size() < ContentHeader::size) return std::nullopt;
    Reader reader(header);
    const ContentHeader content = ContentHeader::read(reader);
    if (content.body_size > 0 && !take_frame(FrameType::body, publish.body)) return std::nullopt;
    if (content.class_id != basic_class || content.body_size != publish.body.size()) return std::nullopt;
    publish.properties = reader.rest();
    publish.size = input.size() - rest.size();
    return publish;
  }

 private:
  // The payload is the method id, a reserved short, two short strings, and an octet whose lowest bit is `mandatory`.
  bool read_method(std::string_view payload) {
    constexpr std::size_t exchange_at = sizeof(MethodId) + 2 + 1;
    if (payload.size() < exchange_at || load_integer<MethodId>(payload.data()) != BasicPublish::id) return false;
    const std::size_t exchange_size = static_cast<std::uint8_t>(payload[exchange_at - 1]);
    const std::size_t key_at = exchange_at + exchange_size + 1;
    if (payload.size() < key_at) return false;
    const std::size_t key_size = static_cast<std::uint8_t>(payload[key_at - 1]);
    if (payload.size() != key_at + key_size + 1 || static_cast<std::uint8_t>(payload.back()) > 1) return false;
    exchange = {&payload[exchange_at], exchange_size};
    routing_key = {&payload[key_at], key_size};
    mandatory = payload.back() == 1;
    return true;
  }
};

}  // namespace leveret::protocol
