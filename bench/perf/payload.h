#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstring>
#include <fmt/core.h>
#include <stdexcept>
#include <string>
#include <string_view>

#include "bench/perf/key_names.h"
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
  // Requires at least `size` bytes.
  [[nodiscard]] static Stamp read(const char* bytes) {
    const auto identity = protocol::load_integer<std::uint64_t>(bytes);
    return {identity >> 48U, identity & ((std::uint64_t{1} << 48U) - 1),
            Clock::time_point(Clock::duration(protocol::load_integer<Clock::rep>(bytes + sizeof identity)))};
  }
};

// Bodies are a stamp and then a fixed pattern, so that a changed byte is noticed.
class Payload {
 public:
  explicit Payload(std::size_t size) : body_(size, '\0') {
    for (std::size_t index = Stamp::size; index < size; ++index) body_[index] = static_cast<char>(index % period);
  }

  [[nodiscard]] std::string_view blank() const { return body_; }

  [[nodiscard]] Stamp check(std::string_view body) const {
    check_size(body.size());
    check_part(Stamp::size, body.substr(Stamp::size));
    return Stamp::read(body.data());
  }

  void check_size(std::size_t size) const {
    if (size != body_.size()) reject();
  }

  // Checks bytes that stand `offset` into a body, and after its stamp.
  void check_part(std::size_t offset, std::string_view part) const {
    if (offset + part.size() > body_.size()) reject();
    // Every piece is compared with the pattern's first bytes, which then stay in the processor's cache.
    constexpr std::size_t piece_bytes = 32 * period;
    const char* expected = body_.data() + Stamp::size + (offset - Stamp::size) % period;
    while (!part.empty()) {
      const std::size_t count = std::min(part.size(), piece_bytes);
      if (std::memcmp(part.data(), expected, count) != 0) reject();
      part.remove_prefix(count);
    }
  }

 private:
  static constexpr std::size_t period = 251;

  [[noreturn, gnu::noinline]] static void reject() { throw std::runtime_error("a body arrived changed"); }

  std::string body_;
};

[[nodiscard]] inline std::string routing_key(std::size_t index) { return KeyNames().name(index); }

}  // namespace leveret::perf
