#include "server/broker/policies.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "server/broker/argument_reader.h"
#include "server/broker/reply_address.h"
#include "server/queues/queue_settings.h"

namespace leveret {

protocol::MaybeError Policy::check(std::string_view subject) const {
  ArgumentReader reader(definition.view(), subject, "");
  std::ignore = reader.name("alternate-exchange");
  return reader.error() ? reader.error() : QueueSettings::check_policy(definition.view(), subject);
}

bool Policy::uses(std::string_view key) { return key == "alternate-exchange" || QueueSettings::is_policy_key(key); }

const Policy* Policies::find(std::string_view name) const {
  const auto found = std::ranges::find(policies_, name, &Policy::name);
  return found != policies_.end() ? &*found : nullptr;
}

void Policies::put(Policy policy) {
  std::erase_if(policies_, [&](const Policy& other) { return other.name == policy.name; });
  const auto place = std::ranges::partition_point(policies_, [&](const Policy& other) {
    return std::tie(policy.priority, other.name) < std::tie(other.priority, policy.name);
  });
  policies_.insert(place, std::move(policy));
}

const Policy* Policies::for_queue(const QueueDefinition& queue) const {
  if (is_reply_address(queue.name)) return nullptr;
  return match(queue.name, "queues", queue.is_quorum() ? "quorum_queues" : "classic_queues");
}

const Policy* Policies::for_exchange(std::string_view name) const {
  return name.empty() ? nullptr : match(name, "exchanges", {});
}

const Policy* Policies::match(std::string_view name, std::string_view kind, std::string_view subkind) const {
  for (const Policy& policy : policies_) {
    const bool applies = policy.apply_to == "all" || policy.apply_to == kind || policy.apply_to == subkind;
    if (applies && policy.pattern.matches(name)) return &policy;
  }
  return nullptr;
}

}  // namespace leveret
