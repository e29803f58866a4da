#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

// The exchange types that come with RabbitMQ as plugins.
class BundledExchanges : public Scenario {
 protected:
  BundledExchanges() : Scenario(tiny_limits()) {
    for (const char* queue : {"a", "b", "c"}) client.declare_queue(queue);
  }
  void publish_numbers(int from, int to) {
    for (const std::string& number : numbers(from, to)) client.publish("x", number, number);
  }
};

TEST_F(BundledExchanges, ARandomOneSendsEachMessageToOneQueue) {
  client.declare_exchange("x", "x-random");
  for (const char* queue : {"a", "b"}) client.bind(queue, "x", "ignored");
  for (int count = 0; count < 100; ++count) client.publish("x", "one key", "");
  EXPECT_EQ(client.message_count("a") + client.message_count("b"), 100U);
  EXPECT_GT(std::min(client.message_count("a"), client.message_count("b")), 0U);
}

TEST_F(BundledExchanges, AModulusHashKeepsAKeyWithItsQueueWhateverTheOrderOfBinding) {
  client.declare_exchange("x", "x-modulus-hash");
  for (const char* queue : {"c", "a", "b"}) client.bind(queue, "x", "");
  publish_numbers(0, 60);
  const std::array shares{client.drain("a"), client.drain("b"), client.drain("c")};
  EXPECT_EQ(shares[0].size() + shares[1].size() + shares[2].size(), 60U);
  EXPECT_THAT(shares, testing::Each(testing::Not(IsEmpty())));
  client.call<QueueUnbindOk>(QueueUnbind{.queue = "c", .exchange = "x"});
  client.bind("c", "x", "");
  broker.crash();
  publish_numbers(0, 60);
  EXPECT_EQ((std::array{client.drain("a"), client.drain("b"), client.drain("c")}), shares);
}

TEST_F(BundledExchanges, ARecentHistoryGivesANewBindingItsLastTwentyMessages) {
  client.declare_exchange("x", "x-recent-history");
  client.bind("a", "x", "");
  publish_numbers(0, 25);
  client.publish("x", "", "25", {.headers = {{"x-recent-history-no-store", true}}});
  EXPECT_EQ(client.drain("a"), numbers(0, 26));
  broker.crash();
  client.bind("b", "x", "");
  client.bind("b", "x", "");
  publish_numbers(25, 26);
  EXPECT_EQ(client.drain("b"), numbers(5, 26));
  EXPECT_EQ(client.drain("a"), numbers(25, 26));
}

TEST_F(BundledExchanges, ALongHistoryComesInOrderWithWhatIsPublishedMeanwhile) {
  EXPECT_THAT(
      refusal([&] { client.declare_exchange("x", "x-recent-history", true, {{"x-recent-history-length", 0}}); }),
      HasSubstr("must be a positive integer"));
  client.declare_exchange("x", "x-recent-history", true, {{"x-recent-history-length", 500}});
  publish_numbers(0, 200);
  other.set_prefetch(0);
  broker.step_by_hand();
  other.send(QueueBind{0, "a", "x", ""});
  for (int number = 200; number < 220; ++number) {
    broker.run_turn();
    publish_numbers(number, number + 1);
  }
  broker.step_by_hand(false);
  other.take_reply<QueueBindOk>();
  EXPECT_EQ(client.drain("a"), numbers(0, 220));
}

TEST_F(BundledExchanges, TwoHistoriesThatReplayIntoEachOtherFinish) {
  for (const char* exchange : {"x", "y"}) {
    client.declare_exchange(exchange, "x-recent-history", true, {{"x-recent-history-length", 100}});
    for (const std::string& number : numbers(0, 100)) client.publish(exchange, "", number);
  }
  other.set_prefetch(0);
  broker.step_by_hand();
  client.send(ExchangeBind{0, "x", "y", ""});
  other.send(ExchangeBind{0, "y", "x", ""});
  for (int turn = 0; turn < 2000; ++turn) broker.run_turn();
  EXPECT_TRUE(client.has_reply() && other.has_reply());
}

}  // namespace
}  // namespace leveret::test
