#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <string_view>

#include "server/base/traffic.h"
#include "server/message/dead_letter.h"

namespace leveret {

// Why a message left a queue, or never entered it, without being consumed or reaching another queue. The first four
// are the values of DeathReason.
enum class DropReason : std::uint8_t {
  rejected,
  expired,
  maxlen,
  delivery_limit,
  duplicate,
  refused,
  conflated,
  dead_letter_not_taken
};

inline constexpr std::array<std::string_view, 8> drop_reasons{
    "rejected", "expired", "maxlen", "delivery_limit", "duplicate", "refused", "conflated", "dead_letter_not_taken"};

[[nodiscard]] constexpr DropReason drop_for(DeathReason reason) {
  static_assert(std::equal(death_reasons.begin(), death_reasons.end(), drop_reasons.begin()));
  return static_cast<DropReason>(reason);
}

// What one queue, or all of a broker's queues, have dropped or dead-lettered.
struct Losses {
  std::array<std::uint64_t, death_reasons.size()> dead_letters{};  // By DeathReason.
  std::array<std::uint64_t, drop_reasons.size()> drops{};          // By DropReason.

  [[nodiscard]] std::uint64_t& of(DropReason reason) { return drops.at(static_cast<std::size_t>(reason)); }
  [[nodiscard]] std::uint64_t& of(DeathReason reason) { return dead_letters.at(static_cast<std::size_t>(reason)); }
};

struct QueueStatistics {
  Traffic traffic;
  std::uint64_t unacknowledged = 0;
  std::uint64_t unacknowledged_bytes = 0;
  Trend ready_trend;
  Trend unacknowledged_trend;
  std::unique_ptr<Losses> losses;  // Null until the first loss.
};

}  // namespace leveret
