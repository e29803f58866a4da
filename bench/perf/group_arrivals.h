#pragma once

#include <cstdint>
#include <deque>
#include <fmt/core.h>
#include <stdexcept>
#include <vector>

#include "bench/perf/publisher.h"

namespace leveret::perf {

// Requires the updates of one group of keys, and no others, in order for each key. Requires that publishers share no
// key. A subscriber has every last value once it has accounted for all of its group's updates.
class GroupArrivals {
 public:
  GroupArrivals(const Workload& workload, std::size_t group, const std::deque<Publisher>& publishers)
      : publishers_(publishers),
        groups_(workload.groups),
        group_(group),
        updates_(workload.keys / workload.groups + 1) {}

  // Returns how many updates this one accounts for: itself, and those of its key that it has overtaken.
  [[nodiscard]] std::uint64_t add(const Stamp& stamp) {
    if (stamp.publisher >= publishers_.size() || stamp.sequence >= publishers_[stamp.publisher].published())
      throw std::runtime_error("a message came that was never published");
    const Publisher& publisher = publishers_[stamp.publisher];
    const std::size_t key = publisher.key_of(stamp.sequence);
    if (key % groups_ != group_) reject(key, "went to a subscriber of another group");
    const std::uint64_t updates = stamp.sequence / publisher.key_count() + 1;
    const std::uint64_t before = std::exchange(updates_[key / groups_], updates);
    if (updates <= before) reject(key, "came twice or out of order");
    return updates - before;
  }

 private:
  [[noreturn, gnu::noinline]] static void reject(std::size_t key, const char* why) {
    throw std::runtime_error(fmt::format("an update of key {} {}", key, why));
  }

  const std::deque<Publisher>& publishers_;
  std::size_t groups_;
  std::size_t group_;
  std::vector<std::uint64_t> updates_;  // How many each of the group's keys has had.
};

}  // namespace leveret::perf
