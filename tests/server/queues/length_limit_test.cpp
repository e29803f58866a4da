#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

class LengthLimits : public Scenario {
 protected:
  LengthLimits() { client.declare_queue("dead"); }
};

TEST_F(LengthLimits, TheOldestMessagesMakeRoom) {
  client.declare_queue("q", dead_letters_to("dead", {{"x-max-length", 2}}));
  client.publish_each("q", numbers(0, 5));
  EXPECT_EQ(client.drain("q"), numbers(3, 5));
  EXPECT_EQ(client.must_get("dead").header("x-first-death-reason"), "maxlen");
  EXPECT_EQ(client.drain("dead"), numbers(1, 3));
}

TEST_F(LengthLimits, BytesCountReadyBodiesAlsoAfterARestart) {
  client.declare_queue("q", {{"x-max-length-bytes", 10}});
  client.publish_each("q", {"aaaa", "bbbb"});
  client.ack(client.must_get("q", false).tag);
  broker.restart();
  client.publish_each("q", {"cccccc"});
  EXPECT_EQ(client.message_count("q"), 2U);
  client.publish_each("q", {"d"});
  EXPECT_EQ(client.drain("q"), (Strings{"cccccc", "d"}));
}

TEST_F(LengthLimits, RejectPublishNacksWhileOtherQueuesKeepTheMessage) {
  client.declare_queue("q", {{"x-max-length", 1}, {"x-overflow", "reject-publish"}});
  client.bind("q", "amq.fanout", "");
  client.bind("dead", "amq.fanout", "");
  client.select_confirms();
  client.publish("amq.fanout", "", "a");
  client.publish("amq.fanout", "", "b");
  EXPECT_EQ(client.take_notices(), (Strings{"ack 1", "nack 2"}));
  EXPECT_EQ(client.drain("q"), Strings{"a"});
  EXPECT_EQ(client.drain("dead"), (Strings{"a", "b"}));
}

TEST_F(LengthLimits, RejectPublishDlxDeadLettersTheNewcomer) {
  client.declare_queue("q", dead_letters_to("dead", {{"x-max-length", 1}, {"x-overflow", "reject-publish-dlx"}}));
  client.publish_each("q", {"a", "b"});
  EXPECT_EQ(client.drain("dead"), Strings{"b"});
}

}  // namespace
}  // namespace leveret::test
