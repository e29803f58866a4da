#pragma once

#include <string>
#include <string_view>

#include "server/topology/parameter.h"

namespace leveret {

class Broker;

// RabbitMQ exports a virtual host's limits and its operator policies as parameters of these components.
inline constexpr std::string_view limits_component = "vhost-limits";
inline constexpr std::string_view operator_policy_component = "operator_policy";

// What tells one parameter from another. A global parameter has only a name.
struct ParameterName {
  std::string host;
  std::string component;
  std::string name;

  [[nodiscard]] static ParameterName of(const Parameter& parameter);
  [[nodiscard]] Parameters::key_type key() const;
  // A virtual host's parameters are next to each other, and none of them has a lower key than this.
  [[nodiscard]] static Parameters::key_type first_key_in(std::string_view host);
};

// Formats before 4 kept topic permissions, limits and operator policies only for export. This puts them into effect,
// and logs each. One that is invalid, or would drop stored messages at once, is left as it is, with a warning.
void adopt_stored_parameters(Broker& broker);

}  // namespace leveret
