#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/base/clock.h"

namespace leveret {

// Slows the guessing of passwords from one address. Once an address has failed a few times, its logins take turns, a
// while apart. The wait comes before the password is checked, so a guesser learns nothing by hanging up early. Names
// that have not failed from the address do not wait, unless it has tried many; then each waits until it has succeeded
// once.
class LoginThrottle {
 public:
  static constexpr std::uint32_t free_failures = 5;
  static constexpr std::size_t most_names = 16;
  static constexpr Milliseconds first_interval{100};
  static constexpr Milliseconds longest_interval{2000};
  // This is less than the time that a client has for its handshake.
  static constexpr Milliseconds longest_delay{8000};
  static constexpr std::chrono::minutes memory{10};
  static constexpr std::size_t most_addresses = 10'000;

  // Returns when the login may be checked. Returns nullopt if it must be refused unchecked, since too many are waiting.
  [[nodiscard]] std::optional<TimePoint> take_turn(std::string_view address, std::string_view user, TimePoint now);
  void note_failure(std::string_view address, std::string_view user, TimePoint now);
  void note_success(std::string_view address, std::string_view user);

  [[nodiscard]] std::uint64_t failures() const { return failures_; }
  [[nodiscard]] std::uint64_t slowed() const { return slowed_; }

 private:
  struct Record {
    std::uint32_t failures = 0;
    std::vector<std::size_t> names;         // The hashes of those that have failed.
    std::vector<std::size_t> proven_names;  // The hashes of the latest to succeed, unless they have failed since.
    TimePoint last_failure;
    TimePoint last_turn;
  };

  void make_room(TimePoint now);

  std::map<std::string, Record, std::less<>> records_;
  std::uint64_t failures_ = 0;
  std::uint64_t slowed_ = 0;
};

}  // namespace leveret
