#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

using ConsumerOrder = Scenario;

TEST_F(ConsumerOrder, ALowerPriorityGetsOnlyWhatAHigherHasNoRoomFor) {
  client.declare_queue("q");
  other.consume("q", false, "low", {{"x-priority", -1}});
  client.set_prefetch(2);
  client.consume("q");
  client.publish_each("q", numbers(0, 3));
  client.ack(1);
  client.publish_each("q", numbers(3, 5));
  EXPECT_EQ(client.take_bodies(), (Strings{"0", "1", "3"}));
  EXPECT_EQ(other.take_bodies(), (Strings{"2", "4"}));
}

TEST_F(ConsumerOrder, TheNextSingleActiveConsumerTakesOverWithWhatWasOutstanding) {
  client.declare_queue("q", {{"x-single-active-consumer", true}});
  client.set_prefetch(1);
  client.consume("q");
  other.consume("q");
  client.publish_each("q", numbers(0, 3));
  EXPECT_THAT(other.take_bodies(), IsEmpty());
  client.close_channel();
  EXPECT_EQ(other.take_bodies(), numbers(0, 3));
}

}  // namespace
}  // namespace leveret::test
