#pragma once

#include <boost/pfr/core.hpp>

#include "protocol/buffer.h"
#include "protocol/frame.h"
#include "protocol/methods.h"

namespace leveret::protocol {
namespace detail {

// Tracks the run of bools that shares one octet. No method has more than eight in a row.
class BitRun {
 public:
  // Returns the next bool's position in its octet. Zero starts a new octet.
  unsigned next() { return length_++; }
  void end() { length_ = 0; }

 private:
  unsigned length_ = 0;
};

inline void read_field(Reader& reader, std::string_view& value) { value = reader.short_string(); }
inline void read_field(Reader& reader, LongString& value) { value.bytes = reader.long_string(); }
inline void read_field(Reader& reader, TableView& value) { value = read_table(reader); }
template <std::integral T>
void read_field(Reader& reader, T& value) {
  value = reader.integer<T>();
}

inline std::size_t field_size(std::string_view value) { return 1 + value.size(); }
inline std::size_t field_size(LongString value) { return 4 + value.bytes.size(); }
inline std::size_t field_size(TableView value) { return 4 + value.bytes().size(); }
std::size_t field_size(std::integral auto value) { return sizeof value; }

inline void write_field(Writer& writer, std::string_view value) { writer.short_string(value); }
inline void write_field(Writer& writer, LongString value) { writer.long_string(value.bytes); }
inline void write_field(Writer& writer, TableView value) { writer.long_string(value.bytes()); }
void write_field(Writer& writer, std::integral auto value) { writer.integer(value); }

// Calls `on_bit(member, position)` for each bool and `on_field(member)` for each other member.
void for_each_member(auto& method, const auto& on_bit, const auto& on_field) {
  BitRun bits;
  boost::pfr::for_each_field(method, [&]<typename T>(T& member) {
    if constexpr (std::same_as<std::remove_const_t<T>, bool>) {
      on_bit(member, bits.next());
    } else {
      bits.end();
      on_field(member);
    }
  });
}

}  // namespace detail

// Reads the arguments that follow a method's id, as views of the reader's bytes. Check `reader.ok()` before use.
template <typename Method>
[[nodiscard, gnu::flatten]] Method read_method(Reader& reader) {
  Method method{};
  unsigned octet = 0;
  detail::for_each_member(
      method,
      [&](bool& bit, unsigned position) {
        if (position == 0) octet = reader.integer<std::uint8_t>();
        bit = (octet >> position & 1U) != 0;
      },
      [&](auto& field) { detail::read_field(reader, field); });
  return method;
}

// Appends a whole method frame. Pass `id` only for a dialect that numbers the method differently.
template <typename Method>
[[gnu::flatten]] void write_method(Buffer& out, ChannelNumber channel, const Method& method, MethodId id = Method::id) {
  std::size_t size = sizeof id;
  detail::for_each_member(
      method, [&](bool, unsigned position) { size += position == 0 ? 1 : 0; },
      [&](const auto& field) { size += detail::field_size(field); });

  Writer writer = start_frame(out, FrameType::method, channel, size).integer(id);
  unsigned octet = 0;
  detail::for_each_member(
      method,
      [&](bool bit, unsigned position) {
        octet = (position == 0 ? 0 : octet) | static_cast<unsigned>(bit) << position;
        if (position != 0) writer = Writer(writer.position() - 1);
        writer.integer(static_cast<std::uint8_t>(octet));
      },
      [&](const auto& field) { detail::write_field(writer, field); });
}

}  // namespace leveret::protocol
