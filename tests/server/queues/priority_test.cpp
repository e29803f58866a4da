#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

class Priorities : public Scenario {
 protected:
  Priorities() : Scenario(tiny_limits()) {}

  void publish(std::string_view body, int priority) {
    client.publish("", "q", body, {.priority = static_cast<std::uint8_t>(priority)});
  }
};

TEST_F(Priorities, TheHighestGoesFirstThroughPagingRequeuesAndARestart) {
  client.declare_queue("q", {{"x-max-priority", 2}});
  std::array<Strings, 3> lanes;
  for (std::size_t number = 0; number < 200; ++number) {
    publish(std::to_string(number), static_cast<int>(number % 4));
    lanes.at(2 - std::min<std::size_t>(number % 4, 2)).push_back(std::to_string(number));
  }
  client.requeue(client.must_get("q", false).tag);
  broker.restart();
  for (const Strings& lane : lanes) {
    for (const std::string& body : lane) ASSERT_EQ(client.must_get("q").body, body);
  }
}

TEST_F(Priorities, AMessageExpiresBehindHigherOnes) {
  client.declare_queue("dead");
  client.declare_queue("q", dead_letters_to("dead", {{"x-max-priority", 9}}));
  client.publish("", "q", "low", {.expiration = "10"});
  publish("high", 9);
  broker.advance(10ms);
  EXPECT_EQ(client.drain("dead"), Strings{"low"});
}

TEST_F(Priorities, AQuorumQueueKnowsTwoAndAPlainOneNone) {
  for (const auto& [type, order] :
       {std::pair("quorum", Strings{"5", "9", "1", "4"}), {"classic", {"1", "5", "4", "9"}}}) {
    client.declare_queue("q", {{"x-queue-type", type}});
    for (const int priority : {1, 5, 4, 9}) publish(std::to_string(priority), priority);
    EXPECT_EQ(client.drain("q"), order);
    client.call<QueueDeleteOk>(QueueDelete{0, "q"});
  }
}

}  // namespace
}  // namespace leveret::test
