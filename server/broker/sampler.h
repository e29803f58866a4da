#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <optional>
#include <string>

#include "server/base/time_series.h"
#include "server/broker/broker.h"

namespace leveret {

// Keeps the last hour of the depths and counts of each virtual host, queue and exchange.
//
// It has no timer of its own, so an idle broker does not wake. Nothing changes while the broker is idle, and so a round
// that is taken late, just before the next work, reads what it would have read on time.
class Sampler {
 public:
  // Indexes of TimeSeries::Figures. For an exchange, `publish` is what came in and `deliver_get` what went out.
  enum Figure : std::uint8_t { messages, ready, unacknowledged, delayed, publish, deliver_get, ack };

  // Queues and exchanges share this many samples, though each may always have `fewest_samples`.
  static constexpr std::size_t sample_budget = 128U << 10U;
  static constexpr std::size_t fewest_samples = 8;

  explicit Sampler(Broker& broker);

  // Call this after setting the broker's time, and before any work at that time.
  void check() {
    if (broker_.now() >= next_round_) [[unlikely]]
      start_round();
  }

  // Returns the time of the first round.
  [[nodiscard]] TimePoint start() const { return start_; }
  // Returns an object's series, which is empty if all of its figures have always been zero.
  [[nodiscard]] const TimeSeries& series_of(storage::Id id) const;

 private:
  struct Entry {
    TimeSeries series;
    TimePoint last_round;
  };
  // How far a round has got.
  struct Round {
    TimePoint time;
    std::string host{};
    Destination::Kind kind = Destination::Kind::queue;
    std::string name{};
    TimeSeries::Figures host_figures{};
    std::size_t recorded = 0;
    std::size_t changing = 0;
  };

  void start_round();
  void continue_round();
  // These two return false if `steps` ran out first.
  [[nodiscard]] bool sample_host(Round& round, VirtualHost& host, std::size_t& steps);
  [[nodiscard]] bool sample_each(Round& round, DestinationsByName& all, std::size_t& steps);
  void record(Round& round, storage::Id id, const TimeSeries::Figures& figures, std::size_t room);

  Broker& broker_;
  TimePoint start_;
  TimePoint next_round_ = start_;
  std::optional<Round> round_;
  CallbackTimer next_slice_{[this] { continue_round(); }};
  std::size_t room_ = TimeSeries::most_samples;
  boost::unordered_flat_map<storage::Id, Entry> entries_;
};

}  // namespace leveret
