#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

class Consumes : public Scenario {
 protected:
  Consumes() { client.declare_queue("q"); }
};

TEST_F(Consumes, ConsumersTakeTurns) {
  client.consume("q");
  other.consume("q");
  client.publish_each("q", numbers(0, 4));
  EXPECT_EQ(client.take_bodies(), (Strings{"0", "2"}));
  EXPECT_EQ(other.take_bodies(), (Strings{"1", "3"}));
}

TEST_F(Consumes, PrefetchHoldsMessagesBackUntilOneIsSettled) {
  client.publish_each("q", numbers(0, 6));
  client.set_prefetch(2);
  client.consume("q");
  EXPECT_EQ(client.take_bodies(), numbers(0, 2));
  client.ack(2);
  EXPECT_EQ(client.take_bodies(), numbers(2, 3));
  client.ack(3, true);
  EXPECT_EQ(client.take_bodies(), numbers(3, 5));
}

TEST_F(Consumes, AGlobalPrefetchIsSharedByTheChannelsConsumers) {
  client.declare_queue("r");
  client.set_prefetch(1, true);
  client.consume("q");
  client.consume("r");
  client.publish("", "q", "a");
  client.publish("", "r", "b");
  EXPECT_EQ(client.take_bodies(), Strings{"a"});
  client.ack(1);
  EXPECT_EQ(client.take_bodies(), Strings{"b"});
}

TEST_F(Consumes, ARequeuedMessageGoesBackToItsPlace) {
  client.publish_each("q", numbers(0, 4));
  for (int count = 0; count < 3; ++count) client.must_get("q", false);
  client.requeue(3);
  client.requeue(1);
  EXPECT_TRUE(client.must_get("q").redelivered);
  EXPECT_EQ(client.must_get("q").body, "2");
  EXPECT_FALSE(client.must_get("q").redelivered);
}

TEST_F(Consumes, ALostConnectionsMessagesGoToAnotherConsumerInOrder) {
  client.consume("q");
  client.publish_each("q", numbers(0, 3));
  other.consume("q");
  client.wire().disconnect();
  broker.settle();
  EXPECT_EQ(other.take_bodies(), numbers(0, 3));
}

TEST_F(Consumes, RecoverRedeliversAllThatIsOutstanding) {
  client.consume("q");
  client.publish_each("q", numbers(0, 2));
  client.call<BasicRecoverOk>(BasicRecover{true});
  EXPECT_EQ(client.take_bodies(), (Strings{"0", "1", "0", "1"}));
}

TEST_F(Consumes, ASecondAckIsAnErrorAndLosesNothing) {
  client.consume("q");
  client.publish_each("q", numbers(0, 2));
  client.ack(1);
  EXPECT_EQ(refusal([&] { client.ack(1); }), "channel 406 PRECONDITION_FAILED - unknown delivery tag 1");
  EXPECT_EQ(client.drain("q"), Strings{"1"});
}

TEST_F(Consumes, DeliveriesCanBeSettledAfterCancelAndAfterTheirQueueIsGone) {
  client.consume("q");
  client.publish_each("q", numbers(0, 3));
  client.call<BasicCancelOk>(BasicCancel{"q"});
  client.requeue(1);
  EXPECT_EQ(other.call<QueueDeleteOk>(QueueDelete{.queue = "q"}).message_count, 1U);
  other.declare_queue("q");
  client.ack(2);
  client.requeue(3);
  EXPECT_EQ(client.message_count("q"), 0U);
}

TEST_F(Consumes, CancelNoticesGoOnlyToThoseWhoAsked) {
  TestClient silent(broker, {.notices = false});
  silent.consume("q");
  other.consume("q");
  client.call<QueueDeleteOk>(QueueDelete{.queue = "q"});
  EXPECT_EQ(other.take_notices(), Strings{"cancel q"});
  EXPECT_THAT(silent.take_notices(), IsEmpty());
}

TEST_F(Consumes, AnExclusiveConsumerIsAlone) {
  client.call<BasicConsumeOk>(BasicConsume{.queue = "q", .exclusive = true});
  EXPECT_THAT(refusal([&] { other.consume("q"); }), HasSubstr("in exclusive use"));
}

TEST_F(Consumes, MessagesWaitInTheQueueForAConsumerThatIsNotReading) {
  other.consume("q", true);
  other.wire().set_reading(false);
  client.publish_each("q", Strings(100, std::string(10'000, 'x')));
  EXPECT_GT(client.message_count("q"), 70U);
  other.wire().set_reading(true);
  EXPECT_EQ(other.take_deliveries().size(), 100U);
}

TEST_F(Consumes, ABusyQueueDoesNotStarveAnotherOnTheSameConnection) {
  client.declare_queue("quiet");
  other.consume("q", true);
  other.consume("quiet", true);
  other.wire().set_reading(false);
  client.publish_each("q", Strings(200, std::string(10'000, 'x')));
  client.publish("", "quiet", "a");
  other.wire().set_reading(true);
  const Strings bodies = other.take_bodies();
  EXPECT_LT(std::ranges::find(bodies, "a") - bodies.begin(), 100);
}

using SharedPrefetch = Scenario;

TEST_F(SharedPrefetch, ConsumersTakeTurnsAndOneWithNothingPassesItsTurnOn) {
  client.set_prefetch(1, true);
  for (const std::string& queue : numbers(0, 4)) {
    client.declare_queue(queue);
    client.publish_each(queue, {queue, queue});
    client.consume(queue);
  }
  other.call<QueuePurgeOk>(QueuePurge{.queue = "2"});
  for (std::uint64_t tag = 1; tag <= 6; ++tag) client.ack(tag);
  EXPECT_EQ(client.take_bodies(), (Strings{"0", "0", "1", "3", "1", "3"}));
}

}  // namespace
}  // namespace leveret::test
