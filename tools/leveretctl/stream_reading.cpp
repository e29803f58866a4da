#include "tools/leveretctl/stream_reading.h"

#include <algorithm>
#include <charconv>
#include <fmt/format.h>
#include <stdexcept>

#include "tools/leveretctl/times.h"

namespace leveret::ctl {
namespace {

// Throws std::invalid_argument if the time is not real. A date alone means its local midnight.
StreamStart start_at_time(const std::string& text) {
  const WallTime time = parse_time(text.find(':') == std::string::npos ? text + "T00:00" : text);
  const std::int64_t seconds = std::chrono::floor<std::chrono::seconds>(time.time_since_epoch()).count();
  return {std::max<std::int64_t>(seconds, 0), true};
}

// Returns nullopt, or throws std::invalid_argument, if the text is of no known form.
std::optional<StreamStart> read_stream_start(const std::string& text) {
  if (text == "first" || text == "last" || text == "next") return StreamStart{json::string(text)};
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || number < 0) return std::nullopt;
  const std::string_view rest(end);
  if (rest.empty()) return StreamStart{number};
  if (rest.starts_with('-')) return start_at_time(text);
  if (number > 0 && rest.size() == 1 && rest.find_first_of("smhDMY") == 0) return StreamStart{json::string(text)};
  // The other durations would take 1.5M for minutes, and 1.5 for seconds.
  if (text.ends_with('M') || rest.find_first_not_of(".0123456789 ") == std::string_view::npos) return std::nullopt;
  const auto ago = std::chrono::ceil<std::chrono::seconds>(parse_duration(text));
  if (ago.count() == 0) return std::nullopt;
  return StreamStart{json::string(fmt::format("{}s", ago.count()))};
}

}  // namespace

StreamStart parse_stream_start(const std::string& text) {
  const std::string complaint = fmt::format(
      "'{}' is not first, last, next, an offset, a time such as 2030-01-31T18:30:00Z, or an age such as 10m", text);
  try {
    if (auto start = read_stream_start(text)) return std::move(*start);
  } catch (const std::invalid_argument&) {
    throw std::invalid_argument(complaint);
  }
  throw std::invalid_argument(complaint);
}

json::object StreamReading::consumer_arguments() const {
  json::object arguments;
  if (start) arguments[stream_offset_field] = start->value;
  if (!filters.empty()) arguments["x-stream-filter"] = json::value_from(filters);
  if (matches_unfiltered) arguments["x-stream-match-unfiltered"] = true;
  return arguments;
}

}  // namespace leveret::ctl
