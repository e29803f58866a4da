#pragma once

#include <cstdint>
#include <string_view>

#include "common/utf8.h"
#include "protocol/wire.h"
#include "server/mqtt/codec/reason.h"

// MQTT's primitive types: variable-length integers, and strings with a two-byte length.
namespace leveret::mqtt {

using PacketId = std::uint16_t;

inline constexpr std::size_t longest_string = UINT16_MAX;
inline constexpr std::uint32_t largest_variable_integer = (1U << 28U) - 1;

// Whether the bytes may be an MQTT string: UTF-8 with no zero.
[[nodiscard]] inline bool is_text(std::string_view bytes) {
  return bytes.find('\0') == std::string_view::npos && is_utf8(bytes);
}

// A packet that ends too soon, or is failed with fail(), is malformed. One that is well formed can still be forbidden.
class PacketReader : public protocol::Reader {
 public:
  using Reader::Reader;

  std::uint8_t byte() { return integer<std::uint8_t>(); }
  std::uint32_t variable_integer() {
    std::uint32_t number = 0;
    for (unsigned shift = 0; shift < 28; shift += 7) {
      const std::uint8_t next = byte();
      number |= (next & 0x7FU) << shift;
      if (next == 0 && shift > 0) fail("a variable-length integer is padded");
      if (next < 0x80) return number;
    }
    fail("a variable-length integer has more than four bytes");
    return 0;
  }
  std::string_view binary() { return bytes(integer<std::uint16_t>()); }
  std::string_view text() {
    const std::string_view read = binary();
    if (!is_text(read)) fail("a string is not UTF-8, or has a zero");
    return read;
  }
  PacketId packet_id() {
    const auto id = integer<PacketId>();
    if (id == 0) forbid("its packet identifier is zero");
    return id;
  }

  void forbid(const char* why, Reason reason = Reason::protocol_error) {
    if (ok()) reason_ = reason;
    fail(why);
  }
  // Takes on the failure of a reader of some of this reader's bytes.
  void adopt_failure(const PacketReader& part) {
    if (part.ok() || !ok()) return;
    reason_ = part.reason_;
    fail(part.failure());
  }

  // Call this at the end of the packet, whose name is `packet`.
  [[nodiscard]] MaybeFailure finish(std::string_view packet) {
    if (!rest().empty()) fail("it has bytes after its end");
    if (ok()) [[likely]]
      return std::nullopt;
    return mqtt::failure(reason_, "invalid {}: {}", packet, failure());
  }

 private:
  Reason reason_ = Reason::malformed_packet;
};

[[nodiscard]] constexpr std::size_t size_of_variable_integer(std::size_t number) {
  std::size_t size = 1;
  for (; number >= 0x80; number >>= 7U) ++size;
  return size;
}

inline void write_variable_integer(protocol::Writer& out, std::size_t number) {
  for (; number >= 0x80; number >>= 7U) out.integer(static_cast<std::uint8_t>(number | 0x80U));
  out.integer(static_cast<std::uint8_t>(number));
}

// Requires that the string is no longer than `longest_string`.
inline void write_string(protocol::Writer& out, std::string_view text) {
  out.integer(static_cast<std::uint16_t>(text.size())).bytes(text);
}

}  // namespace leveret::mqtt
