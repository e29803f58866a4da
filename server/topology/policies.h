#pragma once

#include <array>
#include <cstdint>
#include <set>
#include <string>
#include <string_view>

#include "protocol/error.h"
#include "protocol/field_writer.h"
#include "server/base/name_map.h"
#include "server/topology/definitions.h"
#include "server/topology/pattern.h"
#include "server/topology/queue_settings.h"
#include "storage/key.h"

namespace leveret {

// Settings for the queues or exchanges whose names match. Unlike arguments, they can change.
struct Policy {
  static constexpr std::array<std::string_view, 6> targets{"all",           "exchanges", "queues", "classic_queues",
                                                           "quorum_queues", "streams"};

  // An operator's policy caps what the queue's own policy and arguments allow.
  enum class Kind : std::uint8_t { regular, operators };

  std::string name;
  Pattern pattern;
  std::string apply_to = "all";
  std::int64_t priority = 0;
  protocol::Table definition;  // Keys that the broker does not use are kept.
  storage::Id id = 0;
  Kind kind = Kind::regular;

  // Returns an error that names the first invalid value in the definition, if any.
  [[nodiscard]] protocol::MaybeError check(std::string_view subject) const;
  [[nodiscard]] static bool uses(std::string_view key);
  [[nodiscard]] static bool is_operator_key(std::string_view key);
};

[[nodiscard]] inline protocol::TableView definition_of(const Policy* policy) {
  return policy != nullptr ? policy->definition.view() : protocol::TableView();
}

// Returns the definition that a queue has under both policies. Either may be null.
[[nodiscard]] protocol::Table merged_definition(const Policy* regular, const Policy* operators);

// One virtual host's policies of one kind. Of those that match a queue or exchange, and have no key that its type
// lacks, only the one of highest priority applies.
class Policies {
 public:
  [[nodiscard]] const Policy* find(std::string_view name) const;
  // Replaces any policy of the same name.
  void put(Policy policy);

  void erase(const Policy& policy);
  [[nodiscard]] const auto& all() const { return policies_; }

  // for_queue() and for_exchange() return the policy that applies, or null. The pointer lasts until the next change.
  [[nodiscard]] const Policy* for_queue(const QueueDefinition& queue) const;
  [[nodiscard]] const Policy* for_exchange(std::string_view name) const;
  [[nodiscard]] QueueSettings settings_of(const QueueDefinition& queue, const Policy* operators) const;

 private:
  [[nodiscard]] const Policy* first_that(const auto& applies) const {
    const auto found = std::ranges::find_if(policies_, applies);
    return found != policies_.end() ? &*found : nullptr;
  }

  struct ByPriorityAndName {
    bool operator()(const Policy& left, const Policy& right) const {
      return std::tie(right.priority, left.name) < std::tie(left.priority, right.name);
    }
  };

  std::set<Policy, ByPriorityAndName> policies_;  // The highest priority comes first.
  NameMap<const Policy*> by_name_;
};

}  // namespace leveret
