#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

class QuorumQueues : public Scenario {
 protected:
  void declare(Fields arguments = {}) {
    arguments.emplace_back("x-queue-type", "quorum");
    client.declare_queue("q", dead_letters_to("dead", arguments));
  }
};

TEST_F(QuorumQueues, EvenATransientMessageIsConfirmedOnlyOnceItSurvivesACrash) {
  declare();
  client.select_confirms();
  broker.hold_disk();
  client.publish("", "q", "a", {.persistent = false});
  EXPECT_THAT(client.take_notices(), IsEmpty());
  broker.release_disk();
  EXPECT_EQ(client.take_notices(), Strings{"ack 1"});
  broker.crash();
  EXPECT_EQ(client.drain("q"), Strings{"a"});
}

TEST_F(QuorumQueues, DeliveriesAreCountedAcrossACrashUpToTheLimit) {
  client.declare_queue("dead");
  declare({{"x-delivery-limit", 2}});
  client.publish("", "q", "poison");
  for (const char* count : {"", "1", "2"}) {
    const Received message = client.must_get("q", false);
    EXPECT_EQ(message.header("x-delivery-count"), count);
    client.requeue(message.tag);
    broker.crash();
  }
  EXPECT_EQ(client.must_get("dead").header("x-first-death-reason"), "delivery_limit");
}

TEST_F(QuorumQueues, TheLimitIsTwentyUnlessItIsNegative) {
  for (const auto& [arguments, deliveries] : {std::pair(Fields{}, 21U), {Fields{{"x-delivery-limit", -1}}, 51U}}) {
    declare(arguments);
    client.consume("q");
    client.publish("", "q", "poison");
    for (int round = 0; round < 50; ++round) client.requeue(0, true);
    EXPECT_EQ(client.take_bodies().size(), deliveries);
    client.call<QueueDeleteOk>(QueueDelete{0, "q"});
  }
}

TEST_F(QuorumQueues, AtLeastOnceHoldsDeadLettersThroughACrashUntilAQueueTakesThem) {
  declare({{"x-dead-letter-strategy", "at-least-once"}, {"x-message-ttl", 10}});
  client.publish_each("q", numbers(0, 3));
  broker.advance(5s);
  EXPECT_EQ(client.message_count("q"), 0U);
  broker.crash();
  client.declare_queue("dead", {{"x-max-length", 2}, {"x-overflow", "reject-publish"}});
  broker.advance(1s);
  EXPECT_EQ(client.drain("dead"), numbers(0, 2));
  broker.advance(1s);
  EXPECT_THAT(client.must_get("dead").header("x-death"), StartsWith("[{count: 1, reason: expired, queue: q,"));
  EXPECT_EQ(disk.data_bytes(), 0U);
}

TEST_F(QuorumQueues, WhatCannotBeOneIsRefusedAndSoIsAnUnknownType) {
  EXPECT_THAT(refusal([&] { client.declare_queue("q", {{"x-queue-type", "quorum"}}, false); }),
              HasSubstr("'non-durable'"));
  EXPECT_THAT(refusal([&] { client.declare_queue("q", {{"x-queue-type", "ring"}}); }),
              HasSubstr("Leveret has classic, quorum and stream queues"));
  declare();
  EXPECT_THAT(refusal([&] { client.declare_queue("q", dead_letters_to("dead")); }),
              HasSubstr("inequivalent arg 'x-queue-type'"));
}

TEST_F(QuorumQueues, AnExclusiveConsumerDoesNotShutOutOthers) {
  declare();
  client.call<BasicConsumeOk>(BasicConsume{.queue = "q", .exclusive = true});
  EXPECT_EQ(refusal([&] { other.consume("q"); }), "");
}

}  // namespace
}  // namespace leveret::test
