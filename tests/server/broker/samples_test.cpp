#include "server/broker/sampler.h"
#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

constexpr TimePoint first_round = TestBroker::start_time;

TEST(TimeSeriesOfFigures, AChangeAfterAQuietTimeIsAStep) {
  TimeSeries series;
  series.record(first_round, {10}, TimeSeries::most_samples);
  series.record(first_round + 10min, {20}, TimeSeries::most_samples);
  EXPECT_EQ(series.at(first_round - 1min)[0], 0U);
  EXPECT_EQ(series.at(first_round + 10min - 5s)[0], 10U);
  EXPECT_EQ(series.at(first_round + 10min - 2s)[0], 16U);
  EXPECT_EQ(series.at(first_round + 1h)[0], 20U);
}

TEST(TimeSeriesOfFigures, FiguresThatRestTakeNoMoreRoom) {
  TimeSeries series;
  for (TimePoint time = first_round; time < first_round + 2h; time += TimeSeries::interval)
    series.record(time, {7}, TimeSeries::most_samples);
  EXPECT_EQ(series.size(), 1U);
  EXPECT_EQ(series.at(first_round + 2h)[0], 7U);
}

TEST(TimeSeriesOfFigures, KeepsTenMinutesExactlyAndTheHourRoughly) {
  constexpr std::int64_t rounds = 3000;
  const auto time_of = [](std::int64_t round) { return first_round + round * TimeSeries::interval; };
  const auto figures_of = [](std::int64_t round) {
    return TimeSeries::Figures{static_cast<std::uint64_t>(round % 2), static_cast<std::uint64_t>(round * round)};
  };
  TimeSeries series;
  for (std::int64_t round = 1; round <= rounds; ++round) {
    series.record(time_of(round), figures_of(round), TimeSeries::most_samples);
    ASSERT_LE(series.size(), TimeSeries::most_samples);
  }
  for (std::int64_t round = rounds - 120; round <= rounds; ++round)
    ASSERT_EQ(series.at(time_of(round)), figures_of(round)) << round;
  // A chord over n rounds lies at most n²/4 above this curve, so no gap is over two minutes.
  for (std::int64_t round = rounds - 720; round < rounds; ++round)
    ASSERT_LE(series.at(time_of(round))[1] - figures_of(round)[1], 24U * 24U / 4U) << round;
}

TEST(TimeSeriesOfFigures, WithLittleRoomItStillSpansTheHour) {
  TimeSeries series;
  for (std::uint64_t round = 1; round <= 2000; ++round)
    series.record(first_round + static_cast<std::int64_t>(round) * TimeSeries::interval, {round}, 8);
  EXPECT_LE(series.size(), 8U);
  EXPECT_EQ(series.at(first_round + 1300 * TimeSeries::interval)[0], 1300U);
}

class Samples : public Scenario {
 protected:
  // As the event loop does when it wakes.
  void wake_after(Milliseconds idle) {
    broker.jump(idle);
    sampler.check();
    broker.settle();
  }
  VirtualHost& sampled_host() { return *broker.core().find_host("/"); }
  std::uint64_t figure(storage::Id id, Sampler::Figure which, TimePoint::duration after_start) {
    return sampler.series_of(id).at(first_round + after_start)[which];
  }

  Sampler sampler{broker.core()};
};

TEST_F(Samples, WhatHappenedBeforeAnIdleTimeIsPutAtItsOwnTime) {
  client.declare_queue("jobs");
  wake_after(61s);
  client.publish("", "jobs", "one");
  client.publish("", "jobs", "two");
  client.must_get("jobs", false);
  wake_after(20min);

  const storage::Id jobs = sampled_host().find_queue("jobs")->id();
  EXPECT_EQ(figure(jobs, Sampler::messages, 60s), 0U);
  EXPECT_EQ(sampler.series_of(jobs).at(first_round + 65s), (TimeSeries::Figures{2, 1, 1, 0, 2, 1, 0}));
  EXPECT_EQ(figure(sampled_host().id(), Sampler::messages, 65s), 2U);
  EXPECT_EQ(figure(sampled_host().find_exchange("")->id(), Sampler::publish, 65s), 2U);
}

TEST_F(Samples, AnIdleBrokerHasNoTimerAndAnUnusedQueueNoSeries) {
  client.declare_queue("unused");
  const TimePoint next_timer = broker.core().next_timer();
  wake_after(5s);
  EXPECT_EQ(broker.core().next_timer(), next_timer);
  EXPECT_EQ(sampler.series_of(sampled_host().find_queue("unused")->id()).size(), 0U);
}

TEST_F(Samples, ARoundOverManyQueuesGoesInSlicesAndForgetsTheDeleted) {
  for (int number = 0; number < 1500; ++number) {
    client.declare_queue(std::to_string(number));
    client.publish("", std::to_string(number), "job");
  }
  const storage::Id last = sampled_host().find_queue("999")->id();
  sampler.check();
  EXPECT_EQ(sampler.series_of(last).size(), 0U);
  broker.settle();
  EXPECT_EQ(figure(last, Sampler::ready, 0s), 1U);
  EXPECT_EQ(figure(sampled_host().id(), Sampler::ready, 0s), 1500U);

  client.call<QueueDeleteOk>(QueueDelete{.queue = "999"});
  wake_after(5s);
  EXPECT_EQ(sampler.series_of(last).size(), 0U);
  EXPECT_EQ(figure(sampled_host().id(), Sampler::ready, 5s), 1499U);
}

}  // namespace
}  // namespace leveret::test
