#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/leveretctl/output.h"

namespace leveret::ctl {

// This names both the consumer's argument and the header of each delivery.
inline constexpr std::string_view stream_offset_field = "x-stream-offset";

struct StreamStart {
  json::value value;          // A word, an interval, an offset, or seconds since 1970.
  bool is_timestamp = false;  // JSON alone cannot tell a time from an offset.
};

// Reads first, last, next, an offset, an ISO 8601 time, or how long ago. Throws std::invalid_argument.
[[nodiscard]] StreamStart parse_stream_start(const std::string& text);

// Where a stream's consumer starts, and which messages it gets.
struct StreamReading {
  std::optional<StreamStart> start;
  std::vector<std::string> filters;
  bool matches_unfiltered = false;

  [[nodiscard]] bool is_given() const { return start || !filters.empty(); }
  [[nodiscard]] json::object consumer_arguments() const;
  // Returns the name of the argument that must be sent as an AMQP timestamp, if any must.
  [[nodiscard]] std::optional<std::string_view> timestamp_argument() const {
    return start && start->is_timestamp ? std::optional(stream_offset_field) : std::nullopt;
  }
};

}  // namespace leveret::ctl
