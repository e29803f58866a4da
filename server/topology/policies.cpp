#include "server/topology/policies.h"

#include <algorithm>
#include <span>
#include <tuple>
#include <utility>

#include "server/topology/argument_reader.h"
#include "server/topology/queue_settings.h"
#include "server/topology/reply_address.h"

namespace leveret {

namespace {

using Keys = std::span<const std::string_view>;

// RabbitMQ ignores a policy for a queue if the policy has a key that the queue's type does not support.
constexpr auto not_for_classic =
    std::to_array<std::string_view>({"initial-cluster-size", "max-age", "max-in-memory-bytes", "max-in-memory-length",
                                     "stream-max-segment-size-bytes", "target-group-size"});
constexpr auto not_for_quorum = std::to_array<std::string_view>(
    {"ha-mode", "ha-params", "ha-promote-on-failure", "ha-promote-on-shutdown", "ha-sync-mode", "initial-cluster-size",
     "max-age", "max-priority", "queue-master-locator", "queue-mode", "single-active-consumer",
     "stream-max-segment-size-bytes"});
constexpr auto not_for_streams = std::to_array<std::string_view>({"dead-letter-exchange",
                                                                  "dead-letter-routing-key",
                                                                  "dead-letter-strategy",
                                                                  "delivery-limit",
                                                                  "expires",
                                                                  "ha-mode",
                                                                  "ha-params",
                                                                  "ha-promote-on-failure",
                                                                  "ha-promote-on-shutdown",
                                                                  "ha-sync-mode",
                                                                  "max-in-memory-bytes",
                                                                  "max-in-memory-length",
                                                                  "max-length",
                                                                  "max-priority",
                                                                  "message-ttl",
                                                                  "overflow",
                                                                  "queue-master-locator",
                                                                  "queue-mode",
                                                                  "single-active-consumer",
                                                                  "target-group-size"});
// RabbitMQ also ignores a policy with these keys for a classic queue, but Leveret's classic queues support them.
constexpr auto for_classic_only_here = std::to_array<std::string_view>({"dead-letter-strategy", "delivery-limit"});

bool has_any(const Policy& policy, Keys keys) {
  return std::ranges::any_of(keys,
                             [&](std::string_view key) { return policy.definition.view().find(key).has_value(); });
}

bool applies_to(const Policy& policy, const QueueDefinition& queue) {
  const auto fits = [&](std::string_view target, Keys unsupported) {
    const bool is_for_type = policy.apply_to == "all" || policy.apply_to == "queues" || policy.apply_to == target;
    return is_for_type && policy.pattern.matches(queue.name) && !has_any(policy, unsupported);
  };
  if (queue.is_stream()) return fits("streams", not_for_streams);
  return queue.is_quorum() ? fits("quorum_queues", not_for_quorum) : fits("classic_queues", not_for_classic);
}

constexpr auto operator_keys = std::to_array<std::string_view>(
    {"delivery-limit", "expires", "max-in-memory-bytes", "max-in-memory-length", "max-length", "max-length-bytes",
     "message-ttl", "overflow", "queue-version", "target-group-size"});

// Of two numbers the lower wins, except that a negative delivery limit stands for none. Otherwise the operator wins.
bool operator_wins(const protocol::Field& regular, const protocol::FieldValue& operators) {
  const auto own = regular.value.as_integer();
  const auto cap = operators.as_integer();
  if (!own || !cap) return true;
  return *own < 0 || *cap < 0 ? *cap > *own : *cap < *own;
}

std::size_t hash_of(const Policy* regular, const Policy* operators, protocol::TableView definition) {
  if (regular == nullptr && operators == nullptr) return 0;
  return NameHash()(fmt::format("{} {} {}", regular != nullptr ? regular->id : 0,
                                operators != nullptr ? operators->id : 0, definition.bytes()));
}

}  // namespace

protocol::MaybeError Policy::check(std::string_view subject) const {
  ArgumentReader reader(definition.view(), subject, "");
  std::ignore = reader.name("alternate-exchange");
  return reader.error() ? reader.error() : QueueSettings::check_policy(definition.view(), subject);
}

bool Policy::uses(std::string_view key) { return key == "alternate-exchange" || QueueSettings::is_policy_key(key); }

bool Policy::is_operator_key(std::string_view key) { return std::ranges::count(operator_keys, key) > 0; }

protocol::Table merged_definition(const Policy* regular, const Policy* operators) {
  const protocol::TableView own = definition_of(regular);
  const protocol::TableView caps = definition_of(operators);
  return protocol::Table::build([&](protocol::FieldWriter& out) {
    for (const protocol::Field& field : own) {
      const auto cap = caps.find(field.name);
      out.name(field.name).copy(cap && operator_wins(field, *cap) ? *cap : field.value);
    }
    for (const protocol::Field& cap : caps) {
      if (!own.find(cap.name)) out.copy(cap);
    }
  });
}

const Policy* Policies::find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found != by_name_.end() ? found->second : nullptr;
}

void Policies::put(Policy policy) {
  if (const Policy* replaced = find(policy.name)) erase(*replaced);
  const Policy& added = *policies_.insert(std::move(policy)).first;
  by_name_.emplace(added.name, &added);
}

void Policies::erase(const Policy& policy) {
  by_name_.erase(policy.name);
  policies_.erase(policies_.find(policy));
}

const Policy* Policies::for_queue(const QueueDefinition& queue) const {
  if (queue.ignores_policies || is_reply_address(queue.name)) return nullptr;
  return first_that([&](const Policy& policy) { return applies_to(policy, queue); });
}

const Policy* Policies::for_exchange(std::string_view name) const {
  if (name.empty()) return nullptr;
  return first_that([&](const Policy& policy) {
    return (policy.apply_to == "all" || policy.apply_to == "exchanges") && policy.pattern.matches(name);
  });
}

// If RabbitMQ would ignore the queue's policy, the policy that it would use instead may still supply the dead-letter
// exchange. Otherwise a site that has moved from RabbitMQ would lose its dead letters.
QueueSettings Policies::settings_of(const QueueDefinition& queue, const Policy* operators) const {
  const Policy* policy = for_queue(queue);
  const protocol::Table definition = merged_definition(policy, operators);
  QueueSettings settings = QueueSettings::of(queue, definition.view());
  settings.policy_hash = hash_of(policy, operators, definition.view());
  if (policy != nullptr && !settings.dead_letter && !queue.is_quorum() && has_any(*policy, for_classic_only_here)) {
    const Policy* next = first_that(
        [&](const Policy& other) { return applies_to(other, queue) && !has_any(other, for_classic_only_here); });
    settings.dead_letter = QueueSettings::of(queue, definition_of(next)).dead_letter;
  }
  return settings;
}

}  // namespace leveret
