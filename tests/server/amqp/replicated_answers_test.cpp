#include "tests/support/last_value_scenario.h"

namespace leveret::test {
namespace {

// A deposed leader finishes no commit, so an answer that waits for one cannot come from it.
class ALeadersAnswer : public LastValueScenario {
 protected:
  ALeadersAnswer() {
    declare({{"x-lvc-revisions", true}});
    broker.restart_as_leader();
  }
};

TEST_F(ALeadersAnswer, WaitsForACommitEvenIfNothingIsWritten) {
  client.select_confirms();
  broker.hold_disk();
  put("a", "1", {{"x-lvc-if-revision", 7}});
  client.publish("", "nowhere", "unroutable");
  EXPECT_THAT(client.take_notices(), IsEmpty());
  broker.release_disk();
  EXPECT_EQ(client.take_notices(), (Strings{"nack 1", "ack 2"}));
}

TEST_F(ALeadersAnswer, ToAFailedTransactionWaitsForACommit) {
  other.publish("", "q", "held");
  client.call<TxSelectOk>(TxSelect{});
  client.must_get("q", false);
  put("a", "1", {{"x-lvc-if-revision", 7}});
  broker.hold_disk();
  client.send(TxCommit{});
  EXPECT_FALSE(client.has_reply());
  EXPECT_EQ(refusal([&] {
              broker.release_disk();
              client.take_reply<TxCommitOk>();
            }),
            "channel 406 PRECONDITION_FAILED - partial tx completion");
  EXPECT_EQ(other.drain("q"), Strings{"held"});
}

}  // namespace
}  // namespace leveret::test
