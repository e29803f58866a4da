#pragma once

#include <boost/endian/conversion.hpp>
#include <cassert>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <string_view>

// AMQP's primitive types: big-endian integers and length-prefixed strings.
namespace leveret::protocol {

inline constexpr std::size_t max_short_string = 255;

template <std::integral T>
[[nodiscard]] T load_integer(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return boost::endian::big_to_native(value);
}

// A message is copied as several short pieces, for which a call of memcpy() takes longer than the copying.
inline void copy_bytes(char* to, std::string_view from) {
  const std::size_t size = from.size();
  const auto copy_both_ends = [&](std::size_t part) {
    std::memcpy(to, from.data(), part);
    std::memcpy(to + size - part, from.data() + size - part, part);
  };
  if (size > 32) {
    std::memmove(to, from.data(), size);  // GCC would make a slow `rep movs` of a memcpy() whose size has a bound.
  } else if (size >= 16) {
    copy_both_ends(16);
  } else if (size >= 8) {
    copy_both_ends(8);
  } else if (size >= 4) {
    copy_both_ends(4);
  } else if (size >= 2) {
    copy_both_ends(2);
  } else if (size == 1) {
    *to = from.front();
  }
}

// Likewise for memcmp(), and the names that a publish is looked up by.
[[nodiscard]] inline bool same_bytes(std::string_view left, std::string_view right) {
  const std::size_t size = left.size();
  const auto have_same_ends = [&](std::size_t part) {
    return std::memcmp(left.data(), right.data(), part) == 0 &&
           std::memcmp(left.data() + size - part, right.data() + size - part, part) == 0;
  };
  if (size != right.size()) return false;
  if (size > 32) return left == right;
  if (size >= 16) return have_same_ends(16);
  if (size >= 8) return have_same_ends(8);
  if (size >= 4) return have_same_ends(4);
  if (size >= 2) return have_same_ends(2);
  return size == 0 || left.front() == right.front();
}

// Reads a peer's bytes as views. After the first failure every read gives zero or an empty view, so a decoder
// checks ok() once, at its end.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  std::string_view bytes(std::size_t count) {
    if (count > rest_.size()) [[unlikely]] {
      fail("it ends too soon");
      return {};
    }
    const std::string_view taken(rest_.data(), count);
    rest_.remove_prefix(count);
    return taken;
  }
  template <std::integral T>
  T integer() {
    const std::string_view taken = bytes(sizeof(T));
    return taken.empty() ? T{} : load_integer<T>(taken.data());
  }
  std::string_view short_string() { return bytes(integer<std::uint8_t>()); }
  std::string_view long_string() { return bytes(integer<std::uint32_t>()); }

  // `why` is a literal that completes "cannot be decoded: ...".
  void fail(const char* why) {
    if (ok()) failure_ = why;
    rest_ = {};
  }
  [[nodiscard]] bool ok() const { return failure_ == nullptr; }
  [[nodiscard]] const char* failure() const { return failure_; }
  [[nodiscard]] std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
  const char* failure_ = nullptr;
};

// Fills space that its caller has already measured.
class Writer {
 public:
  explicit Writer(char* next) : next_(next) {}

  Writer& bytes(std::string_view bytes) {
    copy_bytes(next_, bytes);
    next_ += bytes.size();
    return *this;
  }
  template <std::integral T>
  Writer& integer(T value) {
    value = boost::endian::native_to_big(value);
    std::memcpy(next_, &value, sizeof value);
    next_ += sizeof value;
    return *this;
  }
  Writer& short_string(std::string_view text) {
    assert(text.size() <= max_short_string);
    return integer(static_cast<std::uint8_t>(text.size())).bytes(text);
  }
  Writer& long_string(std::string_view text) { return integer(static_cast<std::uint32_t>(text.size())).bytes(text); }

  [[nodiscard]] char* position() const { return next_; }

 private:
  char* next_;
};

}  // namespace leveret::protocol
