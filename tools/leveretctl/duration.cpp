#include "tools/leveretctl/duration.h"

#include <boost/algorithm/string.hpp>
#include <charconv>
#include <cmath>
#include <map>
#include <stdexcept>

namespace leveret::ctl {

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

}  // namespace leveret::ctl
