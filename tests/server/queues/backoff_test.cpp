#include <set>

#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

class Backoffs : public Scenario {
 protected:
  Backoffs() : Scenario(tiny_limits()) {}

  static Fields backoff(const std::string& type, std::int64_t min, Fields more = {}) {
    more.emplace_back("x-delayed-retry-type", type);
    more.emplace_back("x-delayed-retry-min", min);
    return more;
  }
  void fail_first() { client.send(BasicReject{client.must_get("jobs", false).tag, true}); }
  std::int64_t time_until_ready() {
    std::int64_t waited = 0;
    for (; client.message_count("jobs") == 0 && waited < 5000; ++waited) broker.advance(1ms);
    return waited;
  }
  std::vector<std::int64_t> waits_of_one_job(const Fields& arguments, int failures) {
    client.declare_queue("jobs", arguments);
    client.publish("", "jobs", "job");
    std::vector<std::int64_t> waits;
    for (; failures > 0; --failures) {
      fail_first();
      waits.push_back(time_until_ready());
    }
    client.call<QueueDeleteOk>(QueueDelete{.queue = "jobs"});
    return waits;
  }
};

TEST_F(Backoffs, TheWaitGrowsWithTheAttemptsUpToTheMax) {
  using testing::ElementsAre;
  EXPECT_THAT(waits_of_one_job(backoff("all", 10), 3), ElementsAre(10, 10, 10));
  EXPECT_THAT(waits_of_one_job(backoff("all", 10, {{"x-delayed-retry-max", 35}}), 5), ElementsAre(10, 20, 30, 35, 35));
  EXPECT_THAT(
      waits_of_one_job(
          backoff("all", 8,
                  {{"x-delayed-retry-max", 40}, {"x-delayed-retry-multiplier", "1.5"}, {"x-queue-type", "quorum"}}),
          5),
      ElementsAre(8, 12, 18, 27, 40));
}

TEST_F(Backoffs, JitterSpreadsWaitsBelowTheFullOne) {
  const auto waits = waits_of_one_job(backoff("all", 40, {{"x-delayed-retry-jitter", "0.5"}}), 30);
  EXPECT_THAT(waits, testing::Each(testing::AllOf(testing::Ge(20), testing::Le(40))));
  EXPECT_GT(std::set(waits.begin(), waits.end()).size(), 8U);
}

TEST(BackoffWait, StaysWithinTheMaxHoweverManyTheAttempts) {
  Backoff backoff{Backoff::Type::all, 1s, 1h, 1000};
  EXPECT_EQ(backoff.wait(-1U, 0), 1h);
  backoff.min = 0ms;
  EXPECT_EQ(backoff.wait(-1U, 0), 0ms);
  EXPECT_GT((Backoff{Backoff::Type::all, Milliseconds::max()}.wait(9, 0)), 24h);
}

TEST_F(Backoffs, TheTypeChoosesWhichRequeuesWait) {
  const std::map<std::string, Strings> at_once{
      {"disabled", {"reject", "nack", "lost"}}, {"all", {}}, {"failed", {"nack"}}, {"returned", {"reject", "lost"}}};
  for (const auto& [type, expected] : at_once) {
    client.declare_queue(type, backoff(type, 100));
    client.publish_each(type, {"reject", "nack", "lost"});
    const std::array tags{other.must_get(type, false).tag, other.must_get(type, false).tag,
                          other.must_get(type, false).tag};
    other.send(BasicReject{tags[0], true});
    other.requeue(tags[1]);
    other.close_channel();
    EXPECT_EQ(client.drain(type), expected) << type;
    broker.advance(100ms);
    EXPECT_EQ(client.drain(type).size(), 3 - expected.size()) << type;
  }
}

TEST_F(Backoffs, OthersFlowPastAndTheRetryGoesBackToItsPlace) {
  client.declare_queue("jobs", backoff("all", 100));
  client.publish_each("jobs", numbers(0, 4));
  fail_first();
  EXPECT_EQ(client.must_get("jobs").body, "1");
  broker.advance(100ms);
  const Received again = client.must_get("jobs");
  EXPECT_EQ(again.body, "0");
  EXPECT_TRUE(again.redelivered);
  EXPECT_EQ(again.header("x-delivery-count"), "1");
}

TEST_F(Backoffs, TheDeliveryLimitEndsTheRetries) {
  client.declare_queue("parked");
  client.declare_queue("jobs", backoff("all", 10, dead_letters_to("parked", {{"x-delivery-limit", 2}})));
  client.publish("", "jobs", "poison");
  for (int attempt = 0; attempt < 3; ++attempt) {
    broker.advance(10ms);
    client.requeue(client.must_get("jobs", false).tag);
  }
  EXPECT_EQ(client.must_get("parked").header("x-first-death-reason"), "delivery_limit");
}

TEST_F(Backoffs, AttemptsAndWaitsSurviveACrash) {
  client.declare_queue("jobs", backoff("all", 100, {{"x-delayed-retry-max", 1000}}));
  client.publish("", "jobs", "job");
  fail_first();
  broker.advance(100ms);
  fail_first();
  broker.crash(150ms);
  EXPECT_EQ(time_until_ready(), 50);
  fail_first();
  EXPECT_EQ(time_until_ready(), 300);
}

TEST_F(Backoffs, TheBrokersOwnStopNeitherDelaysAJobNorEndsIt) {
  client.declare_queue("jobs", backoff("all", 100, {{"x-delivery-limit", 0}}));
  client.publish("", "jobs", "job");
  client.must_get("jobs", false);
  broker.restart();
  EXPECT_TRUE(client.must_get("jobs").redelivered);
}

TEST_F(Backoffs, APolicysMaxDoesNotCutTheQueuesOwnMin) {
  broker.import(
      R"({"policies": [{"vhost": "/", "name": "p", "pattern": "", "definition": {"delayed-retry-max": 5}}]})");
  EXPECT_THAT(waits_of_one_job(backoff("all", 30), 2), testing::Each(30));
}

TEST_F(Backoffs, AWaitingMessageExpiresOnTime) {
  client.declare_queue("late");
  client.declare_queue("jobs", backoff("all", 1000, dead_letters_to("late", {{"x-message-ttl", 50}})));
  client.publish("", "jobs", "job");
  fail_first();
  broker.advance(49ms);
  EXPECT_EQ(client.message_count("late"), 0U);
  broker.advance(1ms);
  EXPECT_EQ(client.drain("late"), Strings{"job"});
}

TEST_F(Backoffs, WaitingMessagesFillAQueueKeepItFromDeletionAndArePurged) {
  client.declare_queue("jobs", backoff("all", 100, {{"x-max-length", 1}, {"x-overflow", "reject-publish"}}));
  client.publish("", "jobs", "job");
  fail_first();
  other.select_confirms();
  other.publish("", "jobs", "refused");
  EXPECT_EQ(other.take_notices(), Strings{"nack 1"});
  EXPECT_THAT(refusal([&] { other.call<QueueDeleteOk>(QueueDelete{.queue = "jobs", .if_empty = true}); }),
              HasSubstr("not empty"));
  EXPECT_EQ(client.call<QueuePurgeOk>(QueuePurge{.queue = "jobs"}).message_count, 1U);
  broker.crash(100ms);
  EXPECT_THAT(client.drain("jobs"), IsEmpty());
}

TEST_F(Backoffs, WaitingMessagesArePeekedSoonestFirst) {
  client.declare_queue("jobs", backoff("all", 100));
  client.publish_each("jobs", numbers(0, 30));
  for (int taken = 0; taken < 30; ++taken) client.must_get("jobs", false);
  Strings order;
  for (std::uint64_t step = 0; step < 30; ++step) {
    client.requeue(step * 7 % 30 + 1);
    order.push_back(std::to_string(step * 7 % 30));
    broker.advance(1ms);
  }
  Strings seen{order.front()};
  PeekCursor cursor{.to_skip = 1};
  broker.core().find_host("/")->find_queue("jobs")->retries()->peek(cursor, [&](const PeekedMessage& peeked) {
    EXPECT_EQ(peeked.due, TestBroker::start_time + 100ms + Milliseconds(seen.size()));
    seen.emplace_back(peeked.message->body());
    return true;
  });
  EXPECT_EQ(seen, order);
}

TEST_F(Backoffs, APolicyGivesOneToAnyQueueButAConflatingOne) {
  client.declare_queue("jobs");
  client.declare_queue("newest", {{"x-conflate", true}});
  broker.import(R"({"policies": [{"vhost": "/", "name": "p", "pattern": "", "definition":
    {"delayed-retry-type": "all", "delayed-retry-min": 20, "delayed-retry-max": 99, "delayed-retry-multiplier": 2.5}}]})");
  for (const char* queue : {"jobs", "newest"}) {
    client.publish("", queue, "job");
    client.requeue(client.must_get(queue, false).tag);
  }
  EXPECT_EQ(client.message_count("newest"), 1U);
  EXPECT_EQ(time_until_ready(), 20);
  fail_first();
  EXPECT_EQ(time_until_ready(), 50);
}

TEST_F(Backoffs, WrongArgumentsAreNamed) {
  const std::vector<std::pair<Fields, const char*>> cases{
      {backoff("often", 1), "'x-delayed-retry-type'.*expected one of disabled, all, failed, returned"},
      {{{"x-delayed-retry-type", "all"}}, "needs 'x-delayed-retry-min'"},
      {backoff("all", -1), "'x-delayed-retry-min'"},
      {backoff("all", 10, {{"x-delayed-retry-max", 9}}), "'x-delayed-retry-max'.*less than 'x-delayed-retry-min'"},
      {backoff("all", 10, {{"x-delayed-retry-multiplier", 2}}),
       "'x-delayed-retry-multiplier'.*needs 'x-delayed-retry-max'"},
      {backoff("all", 10, {{"x-delayed-retry-jitter", "nan"}}), "'x-delayed-retry-jitter'.*from 0 to 1"},
      {backoff("all", 10, {{"x-conflate", true}}), "'x-conflate'.*'x-delayed-retry-type'"},
  };
  for (const auto& wrong : cases) {
    EXPECT_THAT(refusal([&] { client.declare_queue("jobs", wrong.first); }),
                testing::ContainsRegex(std::string("406.*") + wrong.second));
  }
  client.declare_queue("jobs", backoff("all", 10, {{"x-delayed-retry-jitter", 1}}));
  client.declare_queue("jobs", backoff("all", 10, {{"x-delayed-retry-jitter", "1.0"}}));
  EXPECT_THAT(refusal([&] { client.declare_queue("jobs", backoff("all", 11)); }),
              HasSubstr("inequivalent arg 'x-delayed-retry-min'"));
}

}  // namespace
}  // namespace leveret::test
