#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "server/base/clock.h"
#include "server/topology/argument_reader.h"

// What a stream's declaration, its policy and its consumers' arguments say, by RabbitMQ's rules.
namespace leveret {

// How much of its past a stream keeps.
struct Retention {
  static constexpr std::uint64_t unlimited = std::numeric_limits<std::uint64_t>::max();

  Milliseconds max_age = Milliseconds::max();
  std::uint64_t max_bytes = unlimited;
  std::uint64_t segment_bytes = unlimited;  // The most that is dropped at a time.

  // Takes each setting that `layer` has in place of the present one.
  void read(ArgumentReader& layer);
};

// Refuses the arguments that only other types of queue have, and invalid values of a stream's own.
[[nodiscard]] protocol::MaybeError check_stream_arguments(protocol::TableView arguments, std::string_view subject);

// Where a stream's consumer starts, and which messages it gets.
struct StreamReading {
  enum class Start : std::uint8_t { next, last, offset, time };

  Start start = Start::next;
  std::uint64_t offset = 0;
  TimePoint time;
  std::optional<std::set<std::string, std::less<>>> filter_values;
  bool matches_unfiltered = false;

  [[nodiscard]] protocol::MaybeError read(protocol::TableView arguments, std::string_view subject, TimePoint now);
  [[nodiscard]] bool matches(protocol::TableView headers) const;
};

}  // namespace leveret
