#include "tools/leveretctl/times.h"

#include <boost/algorithm/string.hpp>
#include <charconv>
#include <cmath>
#include <ctime>
#include <fmt/chrono.h>
#include <map>
#include <stdexcept>

namespace leveret::ctl {
namespace {

bool has_real_date(const std::tm& time) {
  return (std::chrono::year(time.tm_year + 1900) / (time.tm_mon + 1) / time.tm_mday).ok();
}

WallTime from_local(std::tm time) {
  time.tm_isdst = -1;
  return WallTime(std::chrono::seconds(std::mktime(&time)));
}

}  // namespace

std::chrono::milliseconds parse_duration(const std::string& text) {
  static const std::map<std::string, double> units{{"ms", 1},    {"", 1e3},   {"s", 1e3},  {"m", 6e4},
                                                   {"min", 6e4}, {"h", 36e5}, {"d", 864e5}};
  constexpr double ten_years = 3650 * 864e5;
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, std::chars_format::fixed);
  const auto unit = units.find(boost::to_lower_copy(boost::trim_copy(std::string(end))));
  const bool is_valid =
      error == std::errc() && unit != units.end() && number >= 0 && number * unit->second <= ten_years;
  if (!is_valid) throw std::invalid_argument("'" + text + "' is not a duration, such as 500ms, 2s, 5m or 1h");
  return std::chrono::milliseconds(std::llround(std::ceil(number * unit->second)));
}

WallTime parse_time(const std::string& text) {
  const std::time_t now = std::time(nullptr);
  std::string whole_seconds = text;
  if (const std::size_t point = text.find('.'); point != std::string::npos)
    whole_seconds.erase(point, text.find_first_not_of("0123456789", point + 1) - point);
  for (const std::string date : {"%Y-%m-%dT", "%Y-%m-%d ", ""}) {
    for (const std::string clock : {"%H:%M", "%H:%M:%S", "%H:%M%z", "%H:%M:%S%z"}) {
      std::tm time = fmt::localtime(now);
      time.tm_sec = 0;
      const char* rest = ::strptime(whole_seconds.c_str(), (date + clock).c_str(), &time);
      if (rest == nullptr || *rest != '\0' || !has_real_date(time)) continue;
      const std::chrono::seconds offset(time.tm_gmtoff);
      const auto convert = [&](std::tm fields) {
        return clock.ends_with('z') ? WallTime(std::chrono::seconds(::timegm(&fields)) - offset) : from_local(fields);
      };
      while (date.empty() && convert(time) <= wall_now()) ++time.tm_mday;
      return convert(time);
    }
  }
  const std::string complaint = "'" + text + "' is not a time, such as 18:30, 2030-01-31T18:30:00Z, or 45m from now";
  // A bare 1830 is more likely half past six than a number of seconds.
  if (text.find_first_not_of("0123456789") == std::string::npos) throw std::invalid_argument(complaint);
  try {
    return wall_now() + parse_duration(text);
  } catch (const std::invalid_argument&) {
    throw std::invalid_argument(complaint);
  }
}

}  // namespace leveret::ctl
