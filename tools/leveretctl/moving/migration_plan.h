#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tools/leveretctl/context.h"
#include "tools/leveretctl/moving/queue_reader.h"

namespace leveret::ctl {

// A queue or a cache to be migrated, and what has come of that.
struct MigratedItem {
  std::string vhost;
  std::string name;
  std::string type;
  std::uint64_t moved = 0;
  std::uint64_t left = 0;  // On the source. Before a cache is copied, it is the number of keys to try.
  std::string problem;     // Why it is not known to be complete.
  std::string note;
};

struct MigratedQueue : MigratedItem {
  bool is_auto_delete = false;
  std::uint64_t unacknowledged = 0;  // On the source, by its API, when the queue was listed.
  std::uint64_t delivery_limit = no_limit;
  std::uint64_t prefetch = usual_prefetch;
};

struct MigratedCache : MigratedItem {
  std::set<std::string> keys;
};

// The two brokers, and how messages go from one to the other.
struct Migration {
  Context& from;
  Context& to;
  Address from_address = from.amqp_address();
  Address to_address = to.amqp_address();
  bool impersonates = true;
  std::uint64_t prefetch = usual_prefetch;
  std::optional<std::chrono::milliseconds> idle_timeout;

  [[nodiscard]] Address source(const std::string& vhost) const { return in_vhost(from_address, vhost); }
  [[nodiscard]] Address target(const std::string& vhost) const { return in_vhost(to_address, vhost); }

 private:
  [[nodiscard]] static Address in_vhost(Address address, const std::string& vhost) {
    address.vhost = vhost;
    return address;
  }
};

struct MigrationPlan {
  json::object definitions;  // To be imported.
  std::vector<MigratedQueue> queues;
  std::vector<MigratedCache> caches;
  std::vector<std::string> differences;
  std::vector<std::string> obstacles;  // With any, nothing may be changed.
};

// Changes nothing on either broker. `definitions` stand in for the source's own, and `keys` are tried on every cache.
[[nodiscard]] MigrationPlan plan_migration(const Migration& migration, std::optional<json::object> definitions,
                                           const std::set<std::string>& keys);
// The source's queues that are not exclusive, in the order of their names.
[[nodiscard]] std::vector<MigratedQueue> queues_to_migrate(const Migration& migration);

}  // namespace leveret::ctl
