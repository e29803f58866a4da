#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

class ConsistentHash : public Scenario {
 protected:
  void bind(const std::string& queue, std::string_view weight) {
    client.declare_queue(queue);
    client.bind(queue, "ring", weight);
    queues_.push_back(queue);
  }

  // The keys that each queue gets.
  std::vector<Strings> spread() {
    for (const std::string& key : numbers(0, 1000)) client.publish("ring", key, key);
    std::vector<Strings> keys;
    for (const std::string& queue : queues_) keys.push_back(client.drain(queue));
    return keys;
  }

 private:
  Strings queues_;
};

TEST_F(ConsistentHash, KeysFollowTheWeightsAndMoveOnlyToANewcomer) {
  client.declare_exchange("ring", "x-consistent-hash");
  bind("light", "1");
  bind("heavy", "3");
  const auto before = spread();
  EXPECT_EQ(before[0].size() + before[1].size(), 1000U);
  EXPECT_NEAR(static_cast<double>(before[0].size()), 250, 50);
  broker.restart();
  EXPECT_EQ(spread(), before);

  bind("new", "4");
  const auto after = spread();
  EXPECT_NEAR(static_cast<double>(after[2].size()), 500, 50);
  for (const std::string& key : after[0]) EXPECT_EQ(std::ranges::count(before[0], key), 1);
  for (const std::string& key : after[1]) EXPECT_EQ(std::ranges::count(before[1], key), 1);
}

TEST_F(ConsistentHash, AHeaderCanTakeTheKeysPlace) {
  client.declare_exchange("ring", "x-consistent-hash", true, {{"hash-header", "user"}});
  bind("a", "1");
  bind("b", "1");
  for (const std::string& key : numbers(0, 50)) client.publish("ring", key, "", {.headers = {{"user", "ann"}}});
  EXPECT_THAT((std::array{client.message_count("a"), client.message_count("b")}), testing::UnorderedElementsAre(0, 50));
}

TEST_F(ConsistentHash, BadWeightsAndArgumentsAreRefused) {
  EXPECT_THAT(
      refusal([&] { client.declare_exchange("ring", "x-consistent-hash", true, {{"hash-property", "colour"}}); }),
      HasSubstr("Unsupported property"));
  client.declare_exchange("ring", "x-consistent-hash");
  EXPECT_THAT(refusal([&] { bind("q", "key"); }), HasSubstr("must be an integer"));
  EXPECT_THAT(refusal([&] { bind("q", "0"); }), HasSubstr("must be greater than 0"));
}

}  // namespace
}  // namespace leveret::test
