#include "tools/leveretctl/worker/settings.h"

#include <fmt/format.h>
#include <stdexcept>

#include "common/numbers.h"

namespace leveret::ctl {
namespace {

constexpr double highest_rate = 1e9;

bool is_rate(double rate) { return rate == 0 || (rate >= Tuning::lowest_rate && rate <= highest_rate); }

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

}  // namespace leveret::ctl
