#include "server/definitions/parameters.h"

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "server/base/log.h"
#include "server/definitions/import.h"
#include "server/definitions/parse.h"

namespace leveret {
namespace {

void refuse_if_it_drops_messages(VirtualHost& host, const Policy& policy) {
  for (const Destination& each : host.queues()) {
    const auto& queue = static_cast<const Queue&>(each);
    if (!policy.pattern.matches(queue.name())) continue;
    const QueueSettings capped = host.policies().settings_of(queue.definition(), &policy);
    const QueueSettings& now = queue.settings();
    const auto is_exceeded = [](std::uint64_t used, std::uint64_t before, std::uint64_t after) {
      return after < before && used > after;
    };
    if (is_exceeded(queue.ready_count(), now.max_length, capped.max_length) ||
        is_exceeded(queue.ready_bytes(), now.max_length_bytes, capped.max_length_bytes) ||
        is_exceeded(queue.ready_bytes(), now.retention.max_bytes, capped.retention.max_bytes) ||
        (queue.ready_count() > 0 && capped.expires < now.expires))
      throw InvalidDefinitions(
          fmt::format("it would drop messages from queue '{}'; put it again to apply it", queue.name()));
  }
}

void adopt(Broker& broker, const Parameter& parameter) {
  boost::json::object entry = parse_json(parameter.json).as_object();
  entry["vhost"] = parameter.host;
  boost::json::object sections;
  sections[parameter.section].emplace_array().emplace_back(std::move(entry));
  DefinitionsDocument document = read_definitions(sections);
  if (VirtualHost* host = broker.find_host(parameter.host); host != nullptr && !document.policies.empty()) {
    const Policy& policy = document.policies.front().value;
    if (host->policies(policy.kind).find(policy.name) != nullptr) return;
    refuse_if_it_drops_messages(*host, policy);
  }
  import_definitions(broker, std::move(document));
}

}  // namespace

ParameterName ParameterName::of(const Parameter& parameter) {
  const boost::json::array parts = parse_json(parameter.identity).as_array();
  return {parameter.host, std::string(parts.at(2).as_string()), std::string(parts.at(3).as_string())};
}

// The empty parts were a topic permission's user and exchange, and are part of the stored format.
Parameters::key_type ParameterName::key() const {
  return {host.empty() ? "global_parameters" : "parameters",
          serialize(boost::json::array{host, "", component, name, ""})};
}

Parameters::key_type ParameterName::first_key_in(std::string_view host) {
  return {"parameters", '[' + serialize(boost::json::string(host))};
}

void adopt_stored_parameters(Broker& broker) {
  for (auto next = broker.parameters().begin(); next != broker.parameters().end();) {
    const Parameter& parameter = next++->second;
    const std::string component = ParameterName::of(parameter).component;
    if (parameter.section != "topic_permissions" && component != limits_component &&
        component != operator_policy_component)
      continue;
    try {
      adopt(broker, parameter);
      log::warning("an entry of {} that an earlier release only kept is now in effect: {}", parameter.section,
                   parameter.json);
      broker.remove_parameter(parameter);
    } catch (const InvalidDefinitions& error) {
      log::warning("a stored entry of {} has no effect ({}): {}", parameter.section, error.what(), parameter.json);
    }
  }
}

}  // namespace leveret
