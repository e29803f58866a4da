#include "server/broker/sampler.h"

#include <algorithm>

namespace leveret {
namespace {

constexpr std::size_t objects_in_a_slice = 512;

TimePoint round_at_or_before(TimePoint time) { return time - time.time_since_epoch() % TimeSeries::interval; }

void set_counts(TimeSeries::Figures& figures, const Traffic& traffic) {
  figures[Sampler::publish] = traffic.meter(Traffic::publish).total();
  figures[Sampler::ack] = traffic.meter(Traffic::ack).total();
  figures[Sampler::deliver_get] = traffic.delivered();
}

TimeSeries::Figures figures_of(Destination& destination) {
  TimeSeries::Figures figures{};
  if (destination.kind() == Destination::Kind::exchange) {
    const Exchange::Flow& flow = static_cast<Exchange&>(destination).flow();
    figures[Sampler::publish] = flow.in.total();
    figures[Sampler::deliver_get] = flow.out.total();
    return figures;
  }
  auto& queue = static_cast<Queue&>(destination);
  figures[Sampler::ready] = queue.ready_count();
  figures[Sampler::unacknowledged] = queue.statistics().unacknowledged;
  figures[Sampler::delayed] = queue.retry_count();
  figures[Sampler::messages] = queue.purgeable_count() + figures[Sampler::unacknowledged] + queue.pending_count();
  set_counts(figures, queue.statistics().traffic);
  return figures;
}

}  // namespace

Sampler::Sampler(Broker& broker) : broker_(broker), start_(round_at_or_before(broker.now())) {}

const TimeSeries& Sampler::series_of(storage::Id id) const {
  static const TimeSeries empty;
  const auto found = entries_.find(id);
  return found != entries_.end() ? found->second.series : empty;
}

void Sampler::start_round() {
  const TimePoint due = std::exchange(next_round_, round_at_or_before(broker_.now()) + TimeSeries::interval);
  if (!round_) round_ = Round{.time = due};
  continue_round();
}

void Sampler::continue_round() {
  if (!round_) return;
  Round& round = *round_;
  std::size_t steps = objects_in_a_slice;
  for (auto host = broker_.hosts().lower_bound(round.host); host != broker_.hosts().end(); ++host) {
    if (host->first != round.host)
      round = {.time = round.time, .host = host->first, .recorded = round.recorded, .changing = round.changing};
    if (!sample_host(round, *host->second, steps)) return broker_.scheduler().timers().arm(next_slice_, broker_.now());
  }
  if (round.recorded < entries_.size())
    erase_if(entries_, [&](const auto& entry) { return entry.second.last_round != round.time; });
  room_ =
      std::clamp(sample_budget / std::max<std::size_t>(round.changing, 1), fewest_samples, TimeSeries::most_samples);
  round_.reset();
}

bool Sampler::sample_host(Round& round, VirtualHost& host, std::size_t& steps) {
  if (round.kind == Destination::Kind::queue) {
    if (!sample_each(round, host.queues(), steps)) return false;
    round.kind = Destination::Kind::exchange;
    round.name.clear();
  }
  if (!sample_each(round, host.exchanges(), steps)) return false;
  set_counts(round.host_figures, host.traffic());
  record(round, host.id(), round.host_figures, TimeSeries::most_samples);
  return true;
}

bool Sampler::sample_each(Round& round, DestinationsByName& all, std::size_t& steps) {
  for (auto next = all.lower_bound(std::string_view(round.name), NameOrder()); next != all.end(); ++next, --steps) {
    if (steps == 0) {
      round.name = next->name();
      return false;
    }
    const TimeSeries::Figures figures = figures_of(*next);
    for (const Figure depth : {messages, ready, unacknowledged, delayed}) round.host_figures[depth] += figures[depth];
    record(round, next->id(), figures, room_);
  }
  return true;
}

void Sampler::record(Round& round, storage::Id id, const TimeSeries::Figures& figures, std::size_t room) {
  if (figures == TimeSeries::Figures() && !entries_.contains(id)) return;
  Entry& entry = entries_[id];
  entry.series.record(round.time, figures, room);
  entry.last_round = round.time;
  ++round.recorded;
  if (entry.series.size() > 2) ++round.changing;
}

}  // namespace leveret
