#include "server/base/time_series.h"

#include <algorithm>
#include <cmath>

namespace leveret {

void TimeSeries::record(TimePoint time, const Figures& figures, std::size_t room) {
  while (samples_.size() > 1 && samples_[1].time <= time - span) samples_.erase(samples_.begin());
  if (const Figures last = samples_.empty() ? Figures() : samples_.back().figures; figures != last) {
    if (samples_.capacity() < samples_.size() + 2) samples_.reserve(std::min(2 * samples_.size(), room) + 2);
    // Without this sample, the change would seem to have been spread over the quiet time before it.
    if (samples_.empty() || samples_.back().time < time - interval) samples_.push_back({time - interval, last});
    samples_.push_back({time, figures});
  }
  while (samples_.size() > room) drop_least_missed();
  if (samples_.capacity() > 2 * samples_.size() + 2) samples_.shrink_to_fit();
}

// Drops the sample that leaves the shortest gap. A gap in the last ten minutes counts for more than an older one.
void TimeSeries::drop_least_missed() {
  constexpr std::chrono::minutes recent{10};
  constexpr int weight_of_recent = 12;
  auto chosen = samples_.begin() + 1;
  auto least = TimePoint::duration::max();
  for (auto sample = chosen; sample + 1 != samples_.end(); ++sample) {
    const bool is_recent = sample->time >= samples_.back().time - recent;
    const auto gap = (sample[1].time - sample[-1].time) * (is_recent ? weight_of_recent : 1);
    if (gap >= least) continue;
    least = gap;
    chosen = sample;
  }
  samples_.erase(chosen);
}

TimeSeries::Figures TimeSeries::at(TimePoint time) const {
  const auto after = std::ranges::upper_bound(samples_, time, {}, &Sample::time);
  if (after == samples_.begin()) return {};
  const Sample& before = after[-1];
  Figures figures = before.figures;
  if (after == samples_.end()) return figures;
  const double part = std::chrono::duration<double>(time - before.time) / (after->time - before.time);
  for (std::size_t index = 0; index < figures.size(); ++index) {
    const auto change = static_cast<std::int64_t>(after->figures.at(index) - figures.at(index));
    figures.at(index) += static_cast<std::uint64_t>(std::llround(static_cast<double>(change) * part));
  }
  return figures;
}

}  // namespace leveret
