#include "server/http/api/definition_json.h"

#include <boost/json/value_from.hpp>

#include "common/base64.h"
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

}  // namespace leveret::http
