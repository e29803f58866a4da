#pragma once

#include <chrono>
#include <cstdint>
#include <fmt/core.h>
#include <stdexcept>
#include <string>
#include <string_view>

#include "protocol/wire.h"

namespace leveret::perf {

using Clock = std::chrono::steady_clock;

// The start of every body.
struct Stamp {
  static constexpr std::size_t size = 16;

  std::size_t publisher;
  std::uint64_t sequence;
  Clock::time_point sent;

  void write(protocol::Writer out) const {
    out.integer(std::uint64_t{publisher} << 48U | sequence).integer(sent.time_since_epoch().count());
  }
};

// Bodies are a stamp and then a fixed pattern, so that a changed byte is noticed.
class Payload {
 public:
  explicit Payload(std::size_t size) : body_(size, '\0') {
    for (std::size_t index = Stamp::size; index < size; ++index) body_[index] = static_cast<char>(index % 251);
  }

  [[nodiscard]] std::string_view blank() const { return body_; }

  [[nodiscard]] Stamp check(std::string_view body) const {
    if (body.size() != body_.size() || body.substr(Stamp::size) != blank().substr(Stamp::size)) {
      throw std::runtime_error("a body arrived changed");
    }
    protocol::Reader reader(body);
    const auto identity = reader.integer<std::uint64_t>();
    return {identity >> 48U, identity & ((std::uint64_t{1} << 48U) - 1),
            Clock::time_point(Clock::duration(reader.integer<Clock::rep>()))};
  }

 private:
  std::string body_;
};

// Keys are all one length, so that a publisher changes only the digits in its frames.
inline constexpr std::size_t key_digits = 8;
inline constexpr std::string_view key_prefix = "eq.";

[[nodiscard]] inline std::string routing_key(std::size_t index) {
  return fmt::format("{}{:0{}}.bid", key_prefix, index, key_digits);
}

}  // namespace leveret::perf
