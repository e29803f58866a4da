#pragma once

#include <cstdint>
#include <limits>

#include "server/base/clock.h"
#include "server/topology/argument_reader.h"

namespace leveret::last_value {

// Every argument and header that the exchange reads or writes starts with this prefix.
inline constexpr std::string_view prefix = "x-lvc-";

// The settings in an exchange's arguments. An invalid argument sets the reader's error, and counts as absent.
struct Settings {
  static constexpr std::uint64_t unlimited = std::numeric_limits<std::uint64_t>::max();

  bool matches_topics = false;
  Milliseconds ttl = Milliseconds::max();
  std::uint64_t max_keys = unlimited;
  std::uint64_t max_bytes = unlimited;
  bool skips_unchanged = false;
  bool shows_revisions = false;

  [[nodiscard]] bool is_bounded() const { return max_keys != unlimited || max_bytes != unlimited; }

  [[nodiscard]] static Settings of(protocol::TableView arguments);
  [[nodiscard]] static Settings read(ArgumentReader& arguments);
  [[nodiscard]] protocol::MaybeError check_same(const Settings& received, std::string_view subject) const;
};

// The settings in a binding's arguments. An invalid argument sets the reader's error, and counts as absent.
struct BindingSettings {
  enum class Snapshot : std::uint8_t { first, none, only };

  Snapshot snapshot = Snapshot::first;
  bool marks_end = false;

  [[nodiscard]] static BindingSettings of(protocol::TableView arguments);
  [[nodiscard]] static BindingSettings read(ArgumentReader& arguments);
};

}  // namespace leveret::last_value
