#pragma once

#include <boost/json/value.hpp>

#include "server/base/clock.h"
#include "server/base/meter.h"
#include "server/base/table_json.h"

namespace leveret::http {

using leveret::to_json;

// Returns milliseconds since 1970, or null for `never`.
[[nodiscard]] boost::json::value to_json(TimePoint time);
[[nodiscard]] inline boost::json::value text_or_null(std::string_view text) {
  return text.empty() ? boost::json::value() : boost::json::value(text);
}
// Returns a rate to one decimal place.
[[nodiscard]] double rounded(double rate);
// Adds "name" and "name_details", as RabbitMQ gives a count and its rate.
void add_reading(boost::json::object& object, std::string_view name, const Reading& reading);

}  // namespace leveret::http
