#include "server/http/api/definition_json.h"

#include <boost/json/value_from.hpp>

#include "common/base64.h"
#include "server/definitions/parameters.h"
#include "server/definitions/parse.h"
#include "server/http/json_text.h"

namespace leveret::http {

boost::json::object definition_json(const HostDefinition& host) {
  const boost::json::value tags = boost::json::value_from(host.tags);
  return {{"name", host.name},
          {"description", host.description},
          {"metadata",
           {{"description", host.description}, {"tags", tags}, {"default_queue_type", host.default_queue_type}}},
          {"tags", tags}};
}

boost::json::object definition_json(const User& user) {
  return {{"name", user.name},
          {"password_hash", to_base64(user.password.bytes)},
          {"hashing_algorithm", "rabbit_password_hashing_" + user.password.algorithm},
          {"tags", boost::json::value_from(user.tags)},
          {"limits", to_json(user.limits.view())}};
}

boost::json::object definition_json(const User& user, const std::string& host, const Permissions& permissions) {
  boost::json::object entry{{"user", user.name}, {"vhost", host}};
  for (std::size_t right = 0; right < right_names.size(); ++right)
    entry[right_names.at(right)] = permissions.patterns().at(right).text();
  return entry;
}

boost::json::object definition_json(const VirtualHost& host, const Policy& policy) {
  return {{"vhost", host.name()},
          {"name", policy.name},
          {"pattern", policy.pattern.text()},
          {"apply-to", policy.apply_to},
          {"definition", to_json(policy.definition.view())},
          {"priority", policy.priority}};
}

boost::json::object definition_json(const Exchange& exchange) {
  const ExchangeDefinition& definition = exchange.definition();
  return {{"name", definition.name},
          {"vhost", exchange.host().name()},
          {"type", definition.type},
          {"durable", definition.durable},
          {"auto_delete", definition.auto_delete},
          {"internal", definition.internal},
          {"arguments", to_json(definition.arguments.view())}};
}

boost::json::object definition_json(const Queue& queue) {
  const QueueDefinition& definition = queue.definition();
  boost::json::object arguments = to_json(definition.arguments.view());
  arguments["x-queue-type"] = definition.type;
  return {{"name", definition.name},
          {"vhost", host_of(queue).name()},
          {"durable", definition.durable},
          {"auto_delete", definition.auto_delete},
          {"arguments", std::move(arguments)}};
}

boost::json::object definition_json(const Binding& binding) {
  return {{"source", binding.source.name()},
          {"vhost", binding.source.host().name()},
          {"destination", binding.destination.name()},
          {"destination_type", binding.destination.kind() == Destination::Kind::queue ? "queue" : "exchange"},
          {"routing_key", binding.key},
          {"arguments", to_json(binding.arguments.view())}};
}

boost::json::object definition_json(const Parameter& parameter) {
  boost::json::object entry = parse_json(parameter.json).as_object();
  if (!parameter.host.empty()) entry["vhost"] = parameter.host;
  return entry;
}

std::vector<boost::json::object> permissions_json(const User& user) {
  std::vector<boost::json::object> entries;
  entries.reserve(user.permissions.size());
  for (const auto& [host, permissions] : user.permissions) entries.push_back(definition_json(user, host, *permissions));
  return entries;
}

std::vector<boost::json::object> topic_permissions_json(const User& user) {
  std::vector<boost::json::object> entries;
  for (const auto& [host, by_exchange] : user.topic_permissions) {
    for (const auto& [exchange, permission] : by_exchange) {
      entries.push_back({{"user", user.name},
                         {"vhost", host},
                         {"exchange", exchange},
                         {"write", permission.text(Right::write)},
                         {"read", permission.text(Right::read)}});
    }
  }
  return entries;
}

std::vector<boost::json::object> operators_parameters_json(const VirtualHost& host) {
  std::vector<boost::json::object> entries;
  const auto add = [&](std::string_view component, std::string_view name, boost::json::object value) {
    entries.push_back({{"value", std::move(value)}, {"vhost", host.name()}, {"component", component}, {"name", name}});
  };
  if (const TenantLimits& limits = host.quota().limits(); !limits.empty())
    add(limits_component, "limits", to_json(limits.view()));
  for (const Policy& policy : host.policies(Policy::Kind::operators).all()) {
    boost::json::object value = definition_json(host, policy);
    for (const char* field : {"vhost", "name"}) value.erase(field);
    add(operator_policy_component, policy.name, std::move(value));
  }
  return entries;
}

std::vector<boost::json::object> parameters_json(const Broker& broker, const VirtualHost& host) {
  std::vector<boost::json::object> entries = operators_parameters_json(host);
  const Parameters::key_type first = ParameterName::first_key_in(host.name());
  for (auto next = broker.parameters().lower_bound(first);
       next != broker.parameters().end() && next->second.section == first.first && next->second.host == host.name();
       ++next)
    entries.push_back(definition_json(next->second));
  return entries;
}

}  // namespace leveret::http
