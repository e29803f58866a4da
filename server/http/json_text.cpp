#include "server/http/json_text.h"

#include <cmath>

namespace leveret::http {

boost::json::value to_json(TimePoint time) {
  if (time == never) return nullptr;
  return std::chrono::floor<Milliseconds>(time.time_since_epoch()).count();
}

double rounded(double rate) { return std::round(rate * 10) / 10; }

void add_reading(boost::json::object& object, std::string_view name, const Reading& reading) {
  object[name] = reading.total;
  object[std::string(name) + "_details"] = {{"rate", rounded(reading.rate)}};
}

}  // namespace leveret::http
