#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

using AckTimeouts = Scenario;

TEST_F(AckTimeouts, ThereIsNoneByDefault) {
  client.declare_queue("q");
  client.consume("q");
  client.publish("", "q", "slow");
  broker.advance(1000h);
  EXPECT_EQ(refusal([&] { client.ack(1); }), "");
}

TEST_F(AckTimeouts, EachDeliveryHasItsOwnTimeAndThenGoesBack) {
  client.declare_queue("q", {{"x-consumer-timeout", 1000}});
  client.consume("q");
  other.publish("", "q", "quick");
  broker.advance(500ms);
  other.publish("", "q", "slow");
  client.ack(1);
  broker.advance(999ms);
  EXPECT_EQ(other.message_count("q"), 0U);
  broker.advance(1ms);
  EXPECT_THAT(refusal([&] { client.take_notices(); }), HasSubstr("timed out. Timeout value used: 1000 ms"));
  EXPECT_EQ(other.drain("q"), Strings{"slow"});
}

TEST_F(AckTimeouts, AConsumersOwnTimeoutWinsOverTheQueues) {
  client.declare_queue("q", {{"x-consumer-timeout", 1000}});
  client.consume("q", false, "patient", {{"x-consumer-timeout", 5000}});
  other.publish("", "q", "slow");
  broker.advance(4999ms);
  EXPECT_EQ(other.message_count("q"), 0U);
  broker.advance(1ms);
  EXPECT_EQ(other.message_count("q"), 1U);
}

}  // namespace
}  // namespace leveret::test
