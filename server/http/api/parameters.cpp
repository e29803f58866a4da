#include "server/definitions/parameters.h"

#include <fmt/format.h>

#include "server/broker/topology_events.h"
#include "server/http/api/definition_json.h"
#include "server/http/api/handlers.h"
#include "server/http/listing.h"

namespace leveret::http {
namespace {

// A PUT takes only these, so that a slip is caught. An import keeps parameters of any component.
constexpr auto known_components =
    std::to_array<std::string_view>({"federation", "federation-upstream", "federation-upstream-set",
                                     operator_policy_component, "shovel", limits_component});

bool is_operators_component(std::string_view component) {
  return component == limits_component || component == operator_policy_component;
}

ParameterName parameter_in_path(const Call& call) {
  if (!call.target.has("vhost")) return {.name = call.target["name"]};
  return {call.host().name(), call.target["component"], call.target["name"]};
}

const Parameter* stored_parameter(const Call& call) {
  const auto found = call.broker().parameters().find(parameter_in_path(call).key());
  return found != call.broker().parameters().end() ? &found->second : nullptr;
}

std::optional<json::object> find_parameter(const Call& call) {
  for (json::object& entry : operators_parameters_json(call.host())) {
    if (entry["component"] == json::string(call.target["component"]) &&
        entry["name"] == json::string(call.target["name"]))
      return std::move(entry);
  }
  const Parameter* stored = stored_parameter(call);
  return stored != nullptr ? std::optional(definition_json(*stored)) : std::nullopt;
}

// Lists the parameters of `component`, or of all if that is empty, as `render` makes them.
Task list_component(Call& call, std::string component, std::function<json::object(json::object&)> render) {
  Listing listing(call);
  for (const std::string& name : call.host_names()) {
    for (json::object& entry : parameters_json(call.broker(), *call.broker().find_host(name))) {
      const json::string* own_name = entry["name"].if_string();
      if (own_name != nullptr && (component.empty() || entry["component"] == json::string(component)))
        listing.add(std::string(*own_name), [&] { return render(entry); });
    }
  }
  co_await listing.finish();
}

const json::value& value_in_body(Call& call) {
  const json::value* value = call.fields().find("value");
  if (value == nullptr) throw bad_request("value: missing");
  return *value;
}

}  // namespace

Task list_parameters(Call& call) {
  return list_component(call, call.target.has("component") ? call.target["component"] : "",
                        [](json::object& entry) { return std::move(entry); });
}

void show_parameter(Call& call) {
  std::optional<json::object> entry = find_parameter(call);
  if (!entry) throw not_found();
  reply_with_columns(call, std::move(*entry));
}

// A policymaker must not be able to lift the operator's caps by this route.
void put_parameter(Call& call) {
  const ParameterName name = parameter_in_path(call);
  if (std::ranges::count(known_components, name.component) == 0)
    throw bad_request("'{}' is not a component; expected one of {}", name.component, fmt::join(known_components, ", "));
  if (is_operators_component(name.component) && !call.is_administrator())
    throw not_authorised("Not administrator user");
  json::value value = value_in_body(call);
  if (name.component == operator_policy_component) {
    if (!value.is_object()) throw bad_request("value: expected an object");
    call.document() = std::move(value.get_object());
    return put_operator_policy(call);
  }
  if (name.component == limits_component && value.is_object()) {
    for (const auto& limit : value.get_object()) require_known_limit(limit.key(), TenantLimits::of_host);
  }
  const bool existed = find_parameter(call).has_value();
  call.document() = json::object{
      {"value", std::move(value)}, {"vhost", name.host}, {"component", name.component}, {"name", name.name}};
  import_entry(call, "parameters");
  call.answer_put(existed);
}

void delete_parameter(Call& call) {
  const ParameterName name = parameter_in_path(call);
  if (is_operators_component(name.component) && !call.is_administrator())
    throw not_authorised("Not administrator user");
  if (const Parameter* stored = stored_parameter(call)) {
    call.broker().remove_parameter(*stored);
    return events::parameter_changed(call.broker(), name.host, name.component, name.name, "cleared");
  }
  if (name.component == operator_policy_component) return delete_operator_policy(call);
  if (name.component != limits_component || !find_parameter(call)) throw not_found();
  call.host().set_limits({});
}

Task list_global_parameters(Call& call) {
  Listing listing(call);
  for (const auto& entry : call.broker().parameters()) {
    const Parameter& parameter = entry.second;
    if (parameter.section == "global_parameters")
      listing.add(ParameterName::of(parameter).name, [&] { return definition_json(parameter); });
  }
  co_await listing.finish();
}

void show_global_parameter(Call& call) { reply_with_columns(call, definition_json(found(stored_parameter(call)))); }

void put_global_parameter(Call& call) {
  const bool existed = stored_parameter(call) != nullptr;
  call.document() = json::object{{"name", call.target["name"]}, {"value", value_in_body(call)}};
  import_entry(call, "global_parameters");
  call.answer_put(existed);
}

// These two show that what is defined is not running here. They leave out the URIs, which have passwords in them.
Task list_shovels(Call& call) {
  return list_component(call, "shovel", [&call](const json::object& entry) {
    return json::object{{"node", call.node.name},   {"vhost", entry.at("vhost")},
                        {"name", entry.at("name")}, {"type", "dynamic"},
                        {"state", "terminated"},    {"reason", "the broker runs no shovels; leveretctl shovel does"}};
  });
}

Task list_federation_links(Call& call) {
  return list_component(call, "federation-upstream", [&call](const json::object& entry) {
    return json::object{{"node", call.node.name},
                        {"vhost", entry.at("vhost")},
                        {"upstream", entry.at("name")},
                        {"status", "shutdown"},
                        {"error", "Leveret has no federation; leveretctl shovel can link two brokers"}};
  });
}

}  // namespace leveret::http
