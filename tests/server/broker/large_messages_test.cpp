#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

std::string varied_body(std::size_t size) {
  std::string body;
  while (body.size() < size) body += std::to_string(body.size());
  return body;
}

// Of a size that is read back whole, and of one that is read as it is sent.
class LargeBodies : public Scenario, public testing::WithParamInterface<std::size_t> {
 protected:
  LargeBodies() : Scenario(tiny_limits()) {}

  const std::string body = varied_body(GetParam());
};

TEST_P(LargeBodies, AValueReplayedToManyQueuesIsStoredOnce) {
  client.declare_exchange("cache", "x-lvc", true, {{"x-lvc-revisions", true}});
  client.publish("cache", "k", body);
  for (const std::string& queue : numbers(0, 6)) {
    if (queue == "3") broker.crash();
    client.declare_queue(queue, {{"x-conflate", queue == "1" || queue == "4"}});
    client.bind(queue, "cache", "k");
  }
  EXPECT_LT(disk.bytes_written(), body.size() * 5 / 4);

  client.call<ExchangeDeleteOk>(ExchangeDelete{.exchange = "cache"});
  broker.crash();
  for (const std::string& queue : numbers(0, 6)) {
    const Received replay = client.must_get(queue);
    EXPECT_TRUE(replay.body == body);
    EXPECT_EQ(replay.header("x-lvc-replay"), "true");
  }
  EXPECT_EQ(disk.data_bytes(), 0U);
}

TEST_P(LargeBodies, DelayingAndDeadLetteringWriteOnlyAnEnvelope) {
  client.declare_exchange("later", "x-delayed-message", true, {{"x-delayed-type", "fanout"}});
  client.declare_queue("dead");
  client.declare_queue("wait", dead_letters_to("dead", {{"x-message-ttl", 5}}));
  client.bind("wait", "later", "");
  client.publish("later", "", body, {.headers = {{"x-delay", 5}}});
  for (int step = 0; step < 2; ++step) {
    broker.crash();
    broker.advance(5ms);
  }
  EXPECT_LT(disk.bytes_written(), body.size() * 5 / 4);
  broker.crash();
  const Received letter = client.must_get("dead");
  EXPECT_TRUE(letter.body == body);
  EXPECT_EQ(letter.header("x-delay") + letter.header("x-first-death-queue"), "-5wait");
  EXPECT_EQ(disk.data_bytes(), 0U);
}

TEST_P(LargeBodies, TheEnvelopeSurvivesItsPageBeingRewritten) {
  client.declare_queue("dead");
  client.declare_queue("q", dead_letters_to("dead", {{"x-message-ttl", 0}}));
  client.publish_each("dead", numbers(0, 4));
  client.publish("", "q", body);
  client.publish_each("dead", numbers(4, 40));
  for (const std::string& number : numbers(0, 4)) EXPECT_EQ(client.must_get("dead").body, number);
  client.publish_each("dead", numbers(40, 80));
  broker.crash();
  const Received letter = client.must_get("dead");
  EXPECT_TRUE(letter.body == body);
  EXPECT_EQ(letter.header("x-first-death-queue"), "q");
}

INSTANTIATE_TEST_SUITE_P(Sizes, LargeBodies, testing::Values(100'000, 3'000'000));

}  // namespace
}  // namespace leveret::test
