#pragma once

#include <boost/json/value.hpp>

#include "protocol/field_table.h"
#include "server/base/clock.h"
#include "server/base/meter.h"

namespace leveret::http {

// Names and headers may contain any bytes, so whatever is not UTF-8 is replaced here.
[[nodiscard]] std::string to_text(const boost::json::value& value);

[[nodiscard]] boost::json::object to_json(protocol::TableView table);
// Returns milliseconds since 1970, or null for `never`.
[[nodiscard]] boost::json::value to_json(TimePoint time);
// Adds "name" and "name_details", as RabbitMQ gives a count and its rate.
void add_reading(boost::json::object& object, std::string_view name, const Reading& reading);

}  // namespace leveret::http
