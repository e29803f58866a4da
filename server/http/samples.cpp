#include "server/http/samples.h"

#include "server/http/json_text.h"

namespace leveret::http {

SampleQuery::SampleQuery(const Call& call)
    : sampler_(*call.node.sampler), lengths_(times_asked(call, "lengths")), rates_(times_asked(call, "msg_rates")) {}

// As on RabbitMQ, an age without an increment asks for nothing.
SampleQuery::Times SampleQuery::times_asked(const Call& call, std::string_view prefix) const {
  constexpr std::uint64_t longest = std::chrono::seconds(TimeSeries::span).count();
  const std::string age_name = fmt::format("{}_age", prefix);
  const std::string step_name = fmt::format("{}_incr", prefix);
  const std::chrono::seconds age(std::min(call.target.number(age_name, 0), longest));
  const std::chrono::seconds asked_step(std::min(call.target.number(step_name, 0), longest));
  if (!call.target.query(age_name) || !call.target.query(step_name)) return {};
  if (asked_step.count() == 0) throw bad_request("{}: expected 1 or more", step_name);
  const std::chrono::seconds step = std::max(asked_step, TimeSeries::interval);
  const TimePoint last = call.now() - call.now().time_since_epoch() % step;
  Times times{last};
  while (times.back() - step >= std::max(last - age, sampler_.start())) times.push_back(times.back() - step);
  return times;
}

void SampleQuery::add_lengths(json::object& depths, std::span<const storage::Id> ids) const {
  add(depths, lengths_, ids,
      {{"messages", Sampler::messages},
       {"messages_ready", Sampler::ready},
       {"messages_unacknowledged", Sampler::unacknowledged},
       {"messages_delayed", Sampler::delayed}});
}

void SampleQuery::add_traffic(json::object& message_stats, std::span<const storage::Id> ids) const {
  add(message_stats, rates_, ids,
      {{"publish", Sampler::publish}, {"deliver_get", Sampler::deliver_get}, {"ack", Sampler::ack}});
}

void SampleQuery::add_flow(json::object& message_stats, storage::Id exchange) const {
  add(message_stats, rates_, {&exchange, 1}, {{"publish_in", Sampler::publish}, {"publish_out", Sampler::deliver_get}});
}

void SampleQuery::add(json::object& object, const Times& times, std::span<const storage::Id> ids,
                      std::initializer_list<NamedFigure> figures) const {
  if (times.empty()) return;
  std::vector<TimeSeries::Figures> sums(times.size());
  for (const storage::Id id : ids) {
    const TimeSeries& series = sampler_.series_of(id);
    for (std::size_t index = 0; series.size() > 0 && index < times.size(); ++index)
      std::ranges::transform(sums[index], series.at(times[index]), sums[index].begin(), std::plus());
  }
  const std::chrono::duration<double> elapsed = times.front() - times.back();
  for (const auto& [name, figure] : figures) {
    json::array samples;
    double total = 0;
    for (std::size_t index = 0; index < times.size(); ++index) {
      samples.push_back({{"sample", sums[index][figure]}, {"timestamp", to_json(times[index])}});
      total += static_cast<double>(sums[index][figure]);
    }
    const double change = static_cast<double>(sums.front()[figure]) - static_cast<double>(sums.back()[figure]);
    object.emplace(fmt::format("{}_details", name), json::object())
        .first->value()
        .get_object()
        .insert({{"samples", std::move(samples)},
                 {"avg", rounded(total / static_cast<double>(times.size()))},
                 {"avg_rate", times.size() > 1 ? rounded(change / elapsed.count()) : 0.0}});
  }
}

}  // namespace leveret::http
