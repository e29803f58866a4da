#pragma once

#include <boost/json/object.hpp>

#include "server/access/users.h"
#include "server/broker/virtual_host.h"

namespace leveret::http {

// Each overload returns an entry of a definitions export. The API's other responses add fields to these entries.
[[nodiscard]] boost::json::object definition_json(const HostDefinition& host);
[[nodiscard]] boost::json::object definition_json(const User& user);
[[nodiscard]] boost::json::object definition_json(const User& user, const std::string& host,
                                                  const Permissions& permissions);
[[nodiscard]] boost::json::object definition_json(const VirtualHost& host, const Policy& policy);
[[nodiscard]] boost::json::object definition_json(const Exchange& exchange);
[[nodiscard]] boost::json::object definition_json(const Queue& queue);
[[nodiscard]] boost::json::object definition_json(const Binding& binding);

}  // namespace leveret::http
