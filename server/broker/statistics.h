#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "server/base/meter.h"

namespace leveret {

// What happens to messages on a channel, in a queue, or in a whole virtual host.
class Traffic {
 public:
  enum Event : std::uint8_t {
    publish,
    confirm,
    return_unroutable,
    drop_unroutable,
    deliver,
    deliver_no_ack,
    get,
    get_no_ack,
    get_empty,
    redeliver,
    ack
  };
  static constexpr std::array<std::string_view, 11> names{
      "publish", "confirm",    "return_unroutable", "drop_unroutable", "deliver", "deliver_no_ack",
      "get",     "get_no_ack", "get_empty",         "redeliver",       "ack"};
  using Readings = std::array<Reading, names.size()>;

  void add(Event event, TimePoint now, std::uint64_t count = 1) { meters_[event].add(now, count); }
  void add_to(Readings& sum, TimePoint now) const {
    for (std::size_t event = 0; event < names.size(); ++event) sum[event] += meters_[event].read(now);
  }

 private:
  std::array<Meter, names.size()> meters_;
};

// From handing a commit to the storage thread until it is known to be synced.
struct CommitTimes {
  static constexpr std::array bounds{0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0};

  std::array<std::uint64_t, bounds.size() + 1> counts{};
  double total_seconds = 0;

  void record(std::chrono::duration<double> time) {
    ++counts.at(static_cast<std::size_t>(std::ranges::lower_bound(bounds, time.count()) - bounds.begin()));
    total_seconds += time.count();
  }
};

// The whole broker's, since it started.
struct Statistics {
  Meter connections_opened;
  Meter connections_closed;
  Meter channels_opened;
  Meter channels_closed;
  Meter queues_created;
  Meter queues_deleted;
  std::uint64_t bytes_received = 0;
  std::uint64_t bytes_sent = 0;
  Traffic::Readings deleted_hosts{};
  // By DeathReason: from queues that have a dead-letter exchange, and from those that have none.
  std::array<std::uint64_t, 4> dead_letters{};
  std::array<std::uint64_t, 4> discards{};
  std::uint64_t duplicates = 0;
  std::uint64_t delayed_not_taken = 0;  // Unroutable when they were due, or too large for their queue.
  CommitTimes commit_times;
};

}  // namespace leveret
