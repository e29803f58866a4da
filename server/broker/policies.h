#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/error.h"
#include "protocol/field_writer.h"
#include "server/broker/definitions.h"
#include "server/broker/pattern.h"
#include "storage/key.h"

namespace leveret {

// Settings for the queues or exchanges whose names match. Unlike arguments, they can change.
struct Policy {
  static constexpr std::array<std::string_view, 6> targets{"all",           "exchanges", "queues", "classic_queues",
                                                           "quorum_queues", "streams"};

  std::string name;
  Pattern pattern;
  std::string apply_to = "all";
  std::int64_t priority = 0;
  protocol::Table definition;  // Keys that the broker does not use are kept.
  storage::Id id = 0;

  // Names the first value in the definition that is invalid.
  [[nodiscard]] protocol::MaybeError check(std::string_view subject) const;
  [[nodiscard]] static bool uses(std::string_view key);
};

[[nodiscard]] inline protocol::TableView definition_of(const Policy* policy) {
  return policy != nullptr ? policy->definition.view() : protocol::TableView();
}

// One virtual host's policies. Of those that match a queue or exchange, only the one of highest priority applies.
class Policies {
 public:
  [[nodiscard]] const Policy* find(std::string_view name) const;
  // Replaces any of the same name.
  void put(Policy policy);

  void erase(const Policy& policy) { policies_.erase(policies_.begin() + (&policy - policies_.data())); }
  [[nodiscard]] const std::vector<Policy>& all() const { return policies_; }

  // Each gives the one that applies, or null. It lasts until the next change.
  [[nodiscard]] const Policy* for_queue(const QueueDefinition& queue) const;
  [[nodiscard]] const Policy* for_exchange(std::string_view name) const;

 private:
  [[nodiscard]] const Policy* match(std::string_view name, std::string_view kind, std::string_view subkind) const;

  std::vector<Policy> policies_;  // By falling priority, and then by name.
};

}  // namespace leveret
