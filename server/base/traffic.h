#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "server/base/meter.h"

namespace leveret {

// Counts what happens to messages on a channel, in a queue, or in a whole virtual host.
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
  static constexpr std::array deliveries{deliver, deliver_no_ack, get, get_no_ack};
  using Readings = std::array<Reading, names.size()>;
  using Totals = std::array<std::uint64_t, names.size()>;

  void add(Event event, TimePoint now, std::uint64_t count = 1) { meters_[event].add(now, count); }
  [[nodiscard]] const Meter& meter(Event event) const { return meters_[event]; }
  [[nodiscard]] std::uint64_t delivered() const {
    std::uint64_t total = 0;
    for (const Event event : deliveries) total += meters_[event].total();
    return total;
  }
  void add_to(Readings& sum, TimePoint now) const {
    for (std::size_t event = 0; event < names.size(); ++event) sum[event] += meters_[event].read(now);
  }
  [[nodiscard]] Readings read(TimePoint now) const {
    Readings readings;
    add_to(readings, now);
    return readings;
  }

 private:
  std::array<Meter, names.size()> meters_;
};

}  // namespace leveret
