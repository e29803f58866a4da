#pragma once

#include <boost/json/object.hpp>
#include <vector>

#include "server/access/users.h"
#include "server/broker/broker.h"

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
[[nodiscard]] boost::json::object definition_json(const Parameter& parameter);

[[nodiscard]] std::vector<boost::json::object> permissions_json(const User& user);
[[nodiscard]] std::vector<boost::json::object> topic_permissions_json(const User& user);
// Returns the virtual host's limits and operator policies, as RabbitMQ exports them, and its stored parameters.
[[nodiscard]] std::vector<boost::json::object> parameters_json(const Broker& broker, const VirtualHost& host);
// Returns only the virtual host's limits and operator policies.
[[nodiscard]] std::vector<boost::json::object> operators_parameters_json(const VirtualHost& host);

}  // namespace leveret::http
