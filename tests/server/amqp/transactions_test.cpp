#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

class Transacts : public Scenario {
 protected:
  Transacts() {
    client.declare_queue("in");
    client.declare_queue("out");
    client.call<TxSelectOk>(TxSelect{});
  }

  void commit() { client.call<TxCommitOk>(TxCommit{}); }
  void roll_back() { client.call<TxRollbackOk>(TxRollback{}); }
};

TEST_F(Transacts, PublishesWaitForTheCommitAndARollbackDropsThem) {
  client.publish("", "out", "dropped");
  roll_back();
  client.publish("", "out", "kept");
  client.publish("", "nowhere", "returned", {.mandatory = true});
  EXPECT_EQ(other.message_count("out"), 0U);
  commit();
  EXPECT_EQ(other.drain("out"), Strings{"kept"});
  EXPECT_EQ(client.take_notices(), Strings{"return NO_ROUTE"});
}

TEST_F(Transacts, AnAckHoldsItsPrefetchUntilTheCommitAndCanBeRolledBack) {
  other.publish_each("in", numbers(0, 3));
  client.set_prefetch(1);
  client.consume("in");
  client.ack(1);
  roll_back();
  client.ack(1);
  EXPECT_EQ(client.take_bodies(), Strings{"0"});
  commit();
  EXPECT_EQ(client.take_bodies(), Strings{"1"});
  client.ack(2);
  client.close_channel();
  EXPECT_EQ(other.drain("in"), numbers(1, 3));
}

TEST_F(Transacts, ACommitIsAnsweredAfterItsSyncAndACrashLeavesAllOfItOrNone) {
  for (const bool synced : {false, true}) {
    other.publish("", "in", "job");
    client.call<TxSelectOk>(TxSelect{});
    client.ack(client.must_get("in", false).tag);
    client.publish("", "out", "result");
    broker.hold_disk();
    client.send(TxCommit{});
    EXPECT_FALSE(client.has_reply());
    if (synced) broker.finish_one_commit();
    EXPECT_EQ(client.has_reply(), synced);
    broker.crash();
    EXPECT_EQ(other.drain("in"), synced ? Strings{} : Strings{"job"});
    EXPECT_EQ(other.drain("out"), synced ? Strings{"result"} : Strings{});
  }
}

TEST_F(Transacts, AFullQueueFailsTheCommit) {
  other.declare_queue("full", {{"x-max-length", 0}, {"x-overflow", "reject-publish"}});
  client.publish("", "full", "refused");
  EXPECT_EQ(refusal([&] { commit(); }), "channel 406 PRECONDITION_FAILED - partial tx completion");
}

TEST_F(Transacts, AChannelHasOneMode) {
  EXPECT_THAT(refusal([&] { client.select_confirms(); }), HasSubstr("cannot switch from tx to confirm mode"));
  EXPECT_THAT(refusal([&] { commit(); }), HasSubstr("channel is not transactional"));
  client.select_confirms();
  EXPECT_THAT(refusal([&] { client.send(TxSelect{}); }), HasSubstr("cannot switch from confirm to tx mode"));
}

}  // namespace
}  // namespace leveret::test
