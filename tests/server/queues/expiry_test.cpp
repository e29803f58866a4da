#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

class Expires : public Scenario {
 protected:
  Expires() { client.declare_queue("late"); }
};

TEST_F(Expires, AMessageMovesAtItsDeadlineAndNotBefore) {
  client.declare_queue("q", dead_letters_to("late", {{"x-message-ttl", 5000}}));
  client.publish("", "q", "a");
  broker.advance(4999ms);
  EXPECT_EQ(client.message_count("late"), 0U);
  broker.advance(1ms);
  EXPECT_EQ(client.message_count("q"), 0U);
  EXPECT_EQ(client.drain("late"), Strings{"a"});
}

TEST_F(Expires, AShortDelayDoesNotWaitBehindALongOne) {
  client.declare_queue("q", dead_letters_to("late"));
  client.publish("", "q", "never");
  client.publish("", "q", "slow", {.expiration = "300000"});
  client.publish("", "q", "quick", {.expiration = "200"});
  broker.advance(200ms);
  EXPECT_EQ(client.drain("late"), Strings{"quick"});
  EXPECT_EQ(client.drain("q"), (Strings{"never", "slow"}));
}

TEST_F(Expires, TheShorterOfTheTwoLimitsCounts) {
  client.declare_queue("q", dead_letters_to("late", {{"x-message-ttl", 100}}));
  client.publish("", "q", "by queue", {.expiration = "500"});
  client.publish("", "q", "by message", {.expiration = "50"});
  broker.advance(100ms);
  EXPECT_EQ(client.drain("late"), (Strings{"by message", "by queue"}));
}

TEST_F(Expires, MessagesWithOneDeadlineDieInQueueOrder) {
  client.declare_queue("q", dead_letters_to("late", {{"x-message-ttl", 10}}));
  client.publish_each("q", numbers(0, 100));
  broker.advance(1ms);
  client.publish_each("q", numbers(100, 1200));
  broker.advance(10ms);
  EXPECT_EQ(client.drain("late"), numbers(0, 1200));
}

TEST_F(Expires, ATtlOfZeroReachesOnlyAWaitingConsumerAndEndsOnRequeue) {
  client.declare_queue("q", dead_letters_to("late", {{"x-message-ttl", 0}}));
  client.publish("", "q", "missed");
  other.consume("q");
  client.publish("", "q", "taken");
  other.requeue(1);
  EXPECT_EQ(other.take_bodies(), Strings{"taken"});
  EXPECT_EQ(client.drain("late"), (Strings{"missed", "taken"}));
}

TEST_F(Expires, TheLargestTtlDoesNotOverflow) {
  client.declare_queue("q", {{"x-message-ttl", std::numeric_limits<std::int64_t>::max() - 1}});
  client.publish("", "q", "a", {.expiration = "9223372036854775"});
  broker.restart(24h * 365 * 100);
  EXPECT_EQ(client.drain("q"), Strings{"a"});
}

TEST_F(Expires, DeadlinesHoldAcrossARestart) {
  client.declare_queue("q", dead_letters_to("late"));
  for (const char* delay : {"3000", "500", "100"}) client.publish("", "q", delay, {.expiration = delay});
  broker.crash(1000ms);
  EXPECT_EQ(client.drain("late"), (Strings{"100", "500"}));
  broker.advance(1999ms);
  EXPECT_EQ(client.message_count("late"), 0U);
  broker.advance(1ms);
  EXPECT_EQ(client.drain("late"), Strings{"3000"});
}

TEST_F(Expires, AnUnusedQueueGoesWithoutDeadLettering) {
  client.declare_queue("q", dead_letters_to("late", {{"x-expires", 100}}));
  client.consume("q", true);
  broker.advance(1s);
  client.close_channel();
  broker.advance(99ms);
  EXPECT_FALSE(client.get("q"));
  broker.advance(99ms);
  client.publish("", "q", "publishing is not use");
  broker.advance(1ms);
  EXPECT_FALSE(client.has_queue("q"));
  EXPECT_EQ(client.message_count("late"), 0U);
}

TEST_F(Expires, AMessageThatCannotWaitIsNotLostToABurstOnItsConsumersConnection) {
  client.declare_queue("first");
  client.declare_queue("no time", {{"x-message-ttl", 0}});
  client.declare_queue("no room", {{"x-max-length", 0}});
  for (const char* queue : {"first", "no time", "no room"}) {
    client.bind(queue, "amq.fanout", "");
    other.consume(queue, true);
  }
  client.publish("amq.fanout", "", std::string(300'000, 'x'));
  EXPECT_EQ(other.take_deliveries().size(), 3U);
}

}  // namespace
}  // namespace leveret::test
