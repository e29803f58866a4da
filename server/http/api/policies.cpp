#include <fmt/ranges.h>

#include "server/definitions/entry_check.h"
#include "server/definitions/parameters.h"
#include "server/definitions/parse.h"
#include "server/exchanges/built_in.h"
#include "server/http/api/definition_json.h"
#include "server/http/api/handlers.h"
#include "server/http/json_text.h"
#include "server/http/listing.h"
#include "server/http/walks.h"

namespace leveret::http {
namespace {

// RabbitMQ acts on these policy keys; Leveret accepts and ignores them. Any other unknown key is refused.
constexpr std::array<std::string_view, 11> tolerated_policy_keys{
    "federation-upstream",  "federation-upstream-set",  "initial-cluster-size", "max-in-memory-bytes",
    "max-in-memory-length", "queue-leader-locator",     "queue-master-locator", "queue-mode",
    "queue-version",        "stream-filter-size-bytes", "target-group-size"};

Task list_policies_of_kind(Call& call, Policy::Kind kind) {
  Listing listing(call);
  for (const std::string& name : call.host_names()) {
    const VirtualHost& host = *call.broker().find_host(name);
    for (const Policy& policy : host.policies(kind).all())
      listing.add(policy.name, [&] { return definition_json(host, policy); });
  }
  co_await listing.finish();
}

const Policy* policy_in_path(const Call& call) { return call.host().policies().find(call.target["policy"]); }

const Policy* operator_policy_in_path(const Call& call) {
  return call.host().policies(Policy::Kind::operators).find(call.target["name"]);
}

void check_policy_keys(Call& call, bool (*is_known)(std::string_view)) {
  const protocol::Table definition = call.fields().table("definition");
  for (const protocol::Field& key : definition.view()) {
    if (!is_known(key.name)) throw bad_request("definition: '{}' is not a recognised policy setting", key.name);
  }
}

void check_regular_policy_keys(Call& call) {
  check_policy_keys(call, [](std::string_view key) {
    return Policy::uses(key) || is_exchange_policy_key(key) || std::ranges::count(tolerated_policy_keys, key) > 0;
  });
}

// Lists what the policy in the body would match, and what has it now and would lose it.
Task preview_policy_of_kind(Call& call, Policy::Kind kind, std::string name) {
  JsonEntry fields = call.fields();
  const Policy draft = read_policy(fields, name);
  require(check_policy(draft, call.host()));
  Policies alone;
  Policies before;
  Policies after;
  for (const Policy& policy : call.host().policies(kind).all()) {
    before.put(policy);
    after.put(policy);
  }
  alone.put(draft);
  after.put(draft);

  call.changes_nothing = true;
  call.response.result(Status::ok);
  Listing listing(call);
  const auto add = [&](const char* object_kind, const std::string& object, const auto& policy_from) {
    const auto name_from = [&](const Policies& policies) {
      const Policy* policy = policy_from(policies);
      return text_or_null(policy != nullptr ? std::string_view(policy->name) : "");
    };
    const bool matches = policy_from(alone) != nullptr;
    if (!matches && name_from(before) != json::value(name)) return;
    listing.add(object, [&] {
      return json::object{{"kind", object_kind},
                          {"name", object},
                          {"matches", matches},
                          {"policy_before", name_from(before)},
                          {"policy_after", name_from(after)}};
    });
  };
  co_await each_queue(call, call.host_names(), [&](const Queue& queue) {
    add("queue", queue.name(), [&](const Policies& policies) { return policies.for_queue(queue.definition()); });
  });
  if (kind == Policy::Kind::regular) {
    co_await each_exchange(call, call.host_names(), [&](const Exchange& exchange) {
      add("exchange", exchange.name(),
          [&](const Policies& policies) { return policies.for_exchange(exchange.name()); });
    });
  }
  co_await listing.finish();
}

}  // namespace

Task list_policies(Call& call) { return list_policies_of_kind(call, Policy::Kind::regular); }

void show_policy(Call& call) { reply_with_columns(call, definition_json(call.host(), found(policy_in_path(call)))); }

void put_policy(Call& call) {
  const bool existed = policy_in_path(call) != nullptr;
  check_regular_policy_keys(call);
  call.document()["vhost"] = call.target["vhost"];
  call.document()["name"] = call.target["policy"];
  import_entry(call, "policies");
  call.answer_put(existed);
}

Task preview_policy(Call& call) {
  check_regular_policy_keys(call);
  return preview_policy_of_kind(call, Policy::Kind::regular, call.target["policy"]);
}

void delete_policy(Call& call) { call.host().remove_policy(found(policy_in_path(call))); }

Task list_operator_policies(Call& call) { return list_policies_of_kind(call, Policy::Kind::operators); }

void show_operator_policy(Call& call) {
  reply_with_columns(call, definition_json(call.host(), found(operator_policy_in_path(call))));
}

void put_operator_policy(Call& call) {
  const bool existed = operator_policy_in_path(call) != nullptr;
  check_policy_keys(call, Policy::is_operator_key);
  if (call.fields().table("definition").view().empty()) throw bad_request("definition: no setting is given");
  call.document() = json::object{{"component", operator_policy_component},
                                 {"vhost", call.target["vhost"]},
                                 {"name", call.target["name"]},
                                 {"value", call.document()}};
  import_entry(call, "parameters");
  call.answer_put(existed);
}

Task preview_operator_policy(Call& call) {
  check_policy_keys(call, Policy::is_operator_key);
  return preview_policy_of_kind(call, Policy::Kind::operators, call.target["name"]);
}

void delete_operator_policy(Call& call) { call.host().remove_policy(found(operator_policy_in_path(call))); }

}  // namespace leveret::http
