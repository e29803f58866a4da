#include "tools/leveretctl/worker/settings.h"

#include <ctime>
#include <fmt/chrono.h>
#include <stdexcept>

#include "common/numbers.h"
#include "tools/leveretctl/duration.h"
#include "tools/leveretctl/waiting.h"

namespace leveret::ctl {
namespace {

constexpr double highest_rate = 1e9;

bool is_rate(double rate) { return rate == 0 || (rate >= Tuning::lowest_rate && rate <= highest_rate); }

bool has_real_date(const std::tm& time) {
  return (std::chrono::year(time.tm_year + 1900) / (time.tm_mon + 1) / time.tm_mday).ok();
}

WallTime from_local(std::tm time) {
  time.tm_isdst = -1;
  return WallTime(std::chrono::seconds(std::mktime(&time)));
}

}  // namespace

Tuning Tuning::overridden_by(const json::object& settings, WallTime started) const {
  Tuning tuning = *this;
  for (const auto& member : settings) {
    const json::value& value = member.value();
    const std::int64_t whole = value.is_int64() ? value.get_int64() : -1;
    if (member.key() == "concurrency" && whole >= 1 && std::cmp_less_equal(whole, most_concurrency)) {
      tuning.concurrency = static_cast<std::uint64_t>(whole);
    } else if (member.key() == "batch" && whole >= 0 && std::cmp_less_equal(whole, largest_batch)) {
      tuning.batch = static_cast<std::uint64_t>(whole);
    } else if (member.key() == "rate" && value.is_number() && is_rate(value.to_number<double>())) {
      tuning.rate = value.to_number<double>();
    } else if (member.key() == "until" && whole >= 0) {
      if (whole == 0) tuning.until.reset();
      if (const WallTime end{std::chrono::milliseconds(whole)}; end >= started) tuning.until = end;
    } else if (member.key() == "paused" && value.is_bool()) {
      tuning.paused = value.get_bool();
    } else if (member.key() != "stop") {
      report(fmt::format("passing over the setting '{}', which is unknown or out of range",
                         std::string_view(member.key())));
    }
  }
  return tuning;
}

json::object Tuning::to_json() const {
  json::object object{{"concurrency", concurrency}, {"rate", nullptr}, {"batch", nullptr}, {"until", nullptr}};
  if (rate > 0) object["rate"] = rate;
  if (batch > 0) object["batch"] = batch;
  if (until) object["until"] = until->time_since_epoch().count();
  return object;
}

double parse_rate(const std::string& text) {
  if (const auto rate = parse_number<double>(text); rate && is_rate(*rate)) return *rate;
  throw std::invalid_argument("'" + text +
                              "' is not a number of messages a second, such as 20 or 0.5, or 0 for no limit");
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
