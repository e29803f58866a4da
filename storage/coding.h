#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>

#include "storage/error.h"

// Stored records are made of two things: LEB128 numbers, and bytes preceded by their count as such a number.
namespace leveret::storage {

inline void put_numbers(std::string& out, std::unsigned_integral auto... numbers) {
  constexpr std::size_t longest_number = 10;
  std::array<char, longest_number * sizeof...(numbers)> bytes;
  char* next = bytes.data();
  const auto put = [&next](std::uint64_t number) {
    for (; number >= 0x80; number >>= 7U) *next++ = static_cast<char>(number | 0x80U);
    *next++ = static_cast<char>(number);
  };
  (put(numbers), ...);
  out.append(bytes.data(), static_cast<std::size_t>(next - bytes.data()));
}

inline void put_number(std::string& out, std::uint64_t number) {
  if (number < 0x80) return out.push_back(static_cast<char>(number));
  put_numbers(out, number);
}

inline void put_bytes(std::string& out, std::string_view bytes) {
  put_number(out, bytes.size());
  out.append(bytes);
}

// Throws Error on bytes that end too soon.
class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : rest_(bytes) {}

  std::uint64_t number() {
    std::uint64_t number = 0;
    for (unsigned shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
      const auto byte = static_cast<std::uint8_t>(rest_.front());
      rest_.remove_prefix(1);
      number |= std::uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return number;
    }
    malformed();
  }
  std::uint64_t number_below(std::uint64_t limit) {
    const std::uint64_t value = number();
    if (value >= limit) malformed();
    return value;
  }
  std::string_view bytes() { return take(number()); }
  std::string_view take(std::uint64_t count) {
    if (count > rest_.size()) malformed();
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  [[nodiscard]] std::size_t remaining() const { return rest_.size(); }
  [[nodiscard]] bool done() const { return rest_.empty(); }
  [[noreturn]] static void malformed() { throw Error("a stored record is malformed"); }

 private:
  std::string_view rest_;
};

}  // namespace leveret::storage
