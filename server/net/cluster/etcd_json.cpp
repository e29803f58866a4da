#include "server/net/cluster/etcd_json.h"

#include <boost/json/serialize.hpp>

#include "common/base64.h"

namespace leveret::etcd_json {
namespace {

namespace json = boost::json;
using cluster::Etcd;

json::object write_condition(const Etcd::Transaction::Condition& condition, const std::string& prefix) {
  const bool is_creation = condition.field == Etcd::Transaction::Condition::Field::created;
  return {{"key", to_base64(prefix + condition.key)},
          {"target", is_creation ? "CREATE" : "MOD"},
          {"result", "EQUAL"},
          {is_creation ? "create_revision" : "mod_revision", std::to_string(condition.equals)}};
}

json::object wrap(std::string_view name, json::object fields) {
  json::object wrapped;
  wrapped[name] = std::move(fields);
  return wrapped;
}

std::string read_bytes(const json::value& object, std::string_view field) {
  const json::value* text = object.as_object().if_contains(field);
  return text != nullptr ? from_base64(text->as_string()).value_or("") : "";
}

Etcd::Revision read_revision(const json::value& object, std::string_view field) {
  return static_cast<Etcd::Revision>(read_number(object, field));
}

}  // namespace

json::object all_keys_with(const std::string& prefix) {
  std::string end = prefix;
  ++end.back();
  return {{"key", to_base64(prefix)}, {"range_end", to_base64(end)}};
}

json::object write_transaction(const Etcd::Transaction& transaction, const std::string& prefix) {
  json::array conditions;
  for (const auto& condition : transaction.conditions) conditions.push_back(write_condition(condition, prefix));
  json::array success;
  for (const auto& [key, value, lease] : transaction.puts) {
    success.push_back(wrap("request_put", {{"key", to_base64(prefix + key)},
                                           {"value", to_base64(value)},
                                           {"lease", std::to_string(static_cast<std::int64_t>(lease))}}));
  }
  for (const std::string& key : transaction.erasures) {
    json::object erased;
    erased["key"] = to_base64(prefix + key);
    success.push_back(wrap("request_delete_range", std::move(erased)));
  }
  json::array failure;
  failure.push_back(wrap("request_range", all_keys_with(prefix)));
  success.push_back(failure.back());
  return {{"compare", std::move(conditions)}, {"success", std::move(success)}, {"failure", std::move(failure)}};
}

Etcd::Outcome read_outcome(const json::value& answer, const std::string& prefix) {
  const json::value* succeeded = answer.as_object().if_contains("succeeded");
  Etcd::Outcome outcome{succeeded != nullptr && succeeded->as_bool(), read_revision(answer.at("header"), "revision")};
  const json::array& responses = answer.at("responses").as_array();
  const json::value* entries = responses.at(responses.size() - 1).at("response_range").as_object().if_contains("kvs");
  if (entries == nullptr) return outcome;
  for (const json::value& entry : entries->as_array()) {
    outcome.entries.push_back({read_bytes(entry, "key").substr(prefix.size()), read_bytes(entry, "value"),
                               read_revision(entry, "create_revision"), read_revision(entry, "mod_revision"),
                               Etcd::LeaseId{read_number(entry, "lease")}});
  }
  return outcome;
}

std::int64_t read_number(const json::value& object, std::string_view field) {
  const json::value* number = object.as_object().if_contains(field);
  return number != nullptr ? std::stoll(std::string(number->as_string())) : 0;
}

// A streamed call nests its error one level down.
std::string read_error(const json::value& answer) {
  if (const json::value* message = answer.as_object().if_contains("message")) return std::string(message->as_string());
  const json::value* error = answer.as_object().if_contains("error");
  if (error == nullptr) return "";
  return error->is_object() ? read_error(*error) : json::serialize(*error);
}

}  // namespace leveret::etcd_json
