#pragma once

#include <cstdint>
#include <string_view>

#include "protocol/buffer.h"
#include "protocol/wire.h"

namespace leveret::protocol {

inline constexpr std::string_view protocol_header{"AMQP\0\0\x09\x01", 8};

inline constexpr std::size_t frame_prefix_size = 7;  // Type, channel and payload size.
inline constexpr std::size_t frame_overhead = frame_prefix_size + 1;
inline constexpr std::uint32_t smallest_frame_max = 4096;
inline constexpr std::uint8_t frame_end = 0xCE;
inline constexpr std::uint16_t basic_class = 60;

using ChannelNumber = std::uint16_t;

enum class FrameType : std::uint8_t { method = 1, header = 2, body = 3, heartbeat = 8 };

struct Frame {
  FrameType type{};
  ChannelNumber channel = 0;
  std::string_view payload;
};

enum class FrameStatus : std::uint8_t { complete, incomplete, unknown_type, too_large, bad_end };

struct ParsedFrame {
  FrameStatus status;
  // The frame's size in bytes. If the frame is incomplete, this is how many bytes the parser needs to go on.
  std::size_t size;
  Frame frame;
};

// Looks at the frame that starts `input`. A wrong type or size is reported without waiting for the payload.
[[nodiscard]] inline ParsedFrame parse_frame(std::string_view input, std::size_t max_payload) {
  if (input.size() < frame_prefix_size) return {FrameStatus::incomplete, frame_prefix_size, {}};
  Frame frame{static_cast<FrameType>(input[0]), load_integer<ChannelNumber>(&input[1]), {}};
  const std::size_t payload_size = load_integer<std::uint32_t>(&input[3]);
  const std::size_t size = payload_size + frame_overhead;
  const bool known =
      (frame.type >= FrameType::method && frame.type <= FrameType::body) || frame.type == FrameType::heartbeat;
  if (!known) return {FrameStatus::unknown_type, size, frame};
  if (payload_size > max_payload) return {FrameStatus::too_large, size, frame};
  if (input.size() < size) return {FrameStatus::incomplete, size, frame};
  if (static_cast<std::uint8_t>(input[size - 1]) != frame_end) return {FrameStatus::bad_end, size, frame};
  frame.payload = {input.data() + frame_prefix_size, payload_size};
  return {FrameStatus::complete, size, frame};
}

inline Writer& write_frame_prefix(Writer& writer, FrameType type, ChannelNumber channel, std::size_t payload_size) {
  return writer.integer(static_cast<std::uint8_t>(type))
      .integer(channel)
      .integer(static_cast<std::uint32_t>(payload_size));
}

// Appends a frame, and returns the place for the caller to write its payload.
[[nodiscard]] inline Writer start_frame(Buffer& out, FrameType type, ChannelNumber channel, std::size_t payload_size) {
  Writer writer = out.extend(payload_size + frame_overhead);
  write_frame_prefix(writer, type, channel, payload_size);
  Writer(writer.position() + payload_size).integer(frame_end);
  return writer;
}

inline void write_heartbeat(Buffer& out) { start_frame(out, FrameType::heartbeat, 0, 0).bytes({}); }

// What comes before the properties in a header frame.
struct ContentHeader {
  static constexpr std::size_t size = 12;

  std::uint16_t class_id;
  std::uint16_t weight;
  std::uint64_t body_size;

  [[nodiscard]] static ContentHeader read(Reader& reader) {
    return {reader.integer<std::uint16_t>(), reader.integer<std::uint16_t>(), reader.integer<std::uint64_t>()};
  }
  static Writer& write(Writer& writer, std::uint64_t body_size) {
    return writer.integer(basic_class).integer(std::uint16_t{0}).integer(body_size);
  }
};

inline void write_content_header(Buffer& out, ChannelNumber channel, std::uint64_t body_size,
                                 std::string_view properties) {
  Writer writer = start_frame(out, FrameType::header, channel, ContentHeader::size + properties.size());
  ContentHeader::write(writer, body_size).bytes(properties);
}

inline void write_body(Buffer& out, ChannelNumber channel, std::string_view body, std::size_t frame_max) {
  while (!body.empty()) {
    const std::string_view part = body.substr(0, frame_max - frame_overhead);
    start_frame(out, FrameType::body, channel, part.size()).bytes(part);
    body.remove_prefix(part.size());
  }
}

}  // namespace leveret::protocol
