#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <optional>

#include "server/base/clock.h"
#include "server/topology/argument_reader.h"

namespace leveret::last_value {

// Every argument and header that the exchange reads or writes starts with this prefix.
inline constexpr std::string_view prefix = "x-lvc-";

// The settings in an exchange's arguments. An invalid argument sets the reader's error, and counts as absent.
struct Settings {
  static constexpr std::uint64_t unlimited = std::numeric_limits<std::uint64_t>::max();
  static constexpr std::uint32_t most_history = 1000;
  static constexpr std::array<std::string_view, 4> policy_keys{"lvc-ttl", "lvc-max-keys", "lvc-max-bytes",
                                                               "lvc-history"};

  bool matches_topics = false;
  Milliseconds ttl = Milliseconds::max();
  std::uint64_t max_keys = unlimited;
  std::uint64_t max_bytes = unlimited;
  bool skips_unchanged = false;
  bool shows_revisions = false;
  std::optional<std::uint32_t> history;
  Milliseconds delete_memory = std::chrono::hours(1);

  [[nodiscard]] bool is_bounded() const { return max_keys != unlimited || max_bytes != unlimited; }

  [[nodiscard]] static Settings of(protocol::TableView arguments);
  [[nodiscard]] static Settings read(ArgumentReader& arguments);
  // Returns these settings, with each limit lowered to the policy's.
  [[nodiscard]] Settings under(protocol::TableView policy) const;
  [[nodiscard]] static protocol::MaybeError check_policy(protocol::TableView policy, std::string_view subject);
  [[nodiscard]] protocol::MaybeError check_same(const Settings& received, std::string_view subject) const;
};

// The settings in a binding's arguments. An invalid argument sets the reader's error, and counts as absent.
struct BindingSettings {
  enum class Snapshot : std::uint8_t { first, none, only };

  Snapshot snapshot = Snapshot::first;
  bool marks_end = false;
  std::uint32_t history = 1;
  std::optional<std::uint64_t> since;
  bool wants_only_values = false;  // Only a conflating queue's binding is asked, since that is rare and asking is slow.
  bool resets_after_crash = false;

  [[nodiscard]] static BindingSettings of(protocol::TableView arguments);
  [[nodiscard]] static BindingSettings read(ArgumentReader& arguments);
};

}  // namespace leveret::last_value
