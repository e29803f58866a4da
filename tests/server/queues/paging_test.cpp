#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

class Pages : public Scenario {
 protected:
  Pages() : Scenario(tiny_limits()) { client.declare_queue("q"); }

  const PagingContext& paging() { return broker.core().paging(); }
};

TEST_F(Pages, ALongQueueStaysWithinTheBudgetAndDrainsInOrder) {
  for (const std::string& body : numbers(0, 1000)) {
    client.publish("", "q", body, {.persistent = body.back() % 3 == 0});
    ASSERT_LE(paging().pager.resident_bytes(), tiny_limits().resident_queue_bytes);
  }
  EXPECT_EQ(client.drain("q"), numbers(0, 1000));
  EXPECT_EQ(disk.data_bytes(), 0U);
}

TEST_F(Pages, UnacknowledgedMessagesLeaveMemoryTooAndComeBackWhenRequeued) {
  other.consume("q");
  client.publish_each("q", numbers(0, 500), {.persistent = false});
  EXPECT_LE(paging().pager.resident_bytes(), tiny_limits().resident_queue_bytes);
  other.close_channel();
  EXPECT_EQ(client.drain("q"), numbers(0, 500));
}

TEST_F(Pages, SpilledTransientMessagesAreDroppedAtStart) {
  client.publish_each("q", Strings(50, std::string(100, 'x')), {.persistent = false});
  client.publish_each("q", Strings(5, std::string(700, 'x')), {.persistent = false});
  EXPECT_GT(disk.data_bytes(), 5000U);
  broker.crash();
  EXPECT_EQ(disk.data_bytes(), 0U);
}

TEST_F(Pages, OneOldUnacknowledgedMessageKeepsOnlyItsOwnPage) {
  client.publish_each("q", numbers(0, 1000));
  other.must_get("q", false);
  EXPECT_EQ(client.drain("q").size(), 999U);
  EXPECT_EQ(disk.records_in(storage::Space::page_state), 1U);
  EXPECT_EQ(disk.records_in(storage::Space::page_chunk), 1U);
}

TEST_F(Pages, ColdLastValuesAreReadBackAndAHotKeyLeavesTheDiskFlat) {
  client.declare_exchange("lvc", "x-lvc");
  for (const std::string& key : numbers(0, 100)) client.publish("lvc", key, "value " + key);
  EXPECT_LE(paging().value_budget.resident_bytes, tiny_limits().resident_value_bytes);
  const std::size_t bytes = disk.data_bytes();
  for (const std::string& value : numbers(0, 2000)) client.publish("lvc", "hot", value);
  EXPECT_LT(disk.data_bytes(), 2 * bytes);
  client.bind("q", "lvc", "7");
  EXPECT_EQ(client.drain("q"), Strings{"value 7"});
}

TEST_F(Pages, AFewColdValuesDoNotKeepTheirDeadNeighboursOnDisk) {
  client.declare_exchange("lvc", "x-lvc");
  for (const std::string& cold : numbers(0, 200)) {
    broker.hold_disk();
    client.publish("lvc", "filler", "starts a commit");
    client.publish("lvc", cold, "c");
    client.publish("lvc", "hot", std::string(300, 'x'));
    broker.release_disk();
  }
  EXPECT_LT(disk.data_bytes(), 200U * 100);
}

TEST_F(Pages, ALongRunIsRejectedInSlicesThatLeaveLaterDeliveriesAlone) {
  client.declare_queue("loop", dead_letters_to("loop"));
  client.consume("loop");
  client.publish_each("loop", numbers(0, 200));
  client.take_bodies();
  client.send(BasicNack{0, true, false});
  EXPECT_EQ(client.take_bodies(), numbers(0, 200));
  client.ack(300, true);
  client.close_channel();
  EXPECT_EQ(client.drain("loop"), numbers(100, 200));
}

TEST_F(Pages, MassExpiryInOneQueueDoesNotMakeAnothersLate) {
  client.declare_queue("mass", dead_letters_to("q", {{"x-message-ttl", 10}}));
  client.declare_queue("single", dead_letters_to("q", {{"x-message-ttl", 20}}));
  client.publish_each("mass", numbers(0, 1000));
  client.publish("", "single", "on time");
  broker.restart(1s);
  const Strings arrived = client.drain("q");
  EXPECT_LT(std::ranges::find(arrived, "on time") - arrived.begin(), 20);
}

TEST_F(Pages, AGetWaitsForMassExpiryToPassAndNeverGivesAnExpiredMessage) {
  client.publish_each("q", numbers(0, 1000), {.expiration = "10"});
  client.publish("", "q", "alive");
  broker.jump(1s);
  EXPECT_EQ(client.must_get("q").body, "alive");
}

}  // namespace
}  // namespace leveret::test
