#include <fmt/format.h>
#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

class Polices : public Scenario {
 protected:
  Polices() : Scenario(tiny_limits()) { client.declare_queue("dead"); }

  void set_policy(std::string_view definition, std::string_view more = R"("name": "p", "pattern": "^q")") {
    broker.import(fmt::format(R"({{"policies": [{{{}, "definition": {{{}}}}}]}})", more, definition));
  }
  static std::string retry_after(int milliseconds) {
    return fmt::format(R"("dead-letter-exchange": "", "dead-letter-routing-key": "dead", "message-ttl": {})",
                       milliseconds);
  }
};

TEST_F(Polices, ANewRetryIntervalHoldsForNewMessagesAndSurvivesACrash) {
  client.declare_queue("q");
  set_policy(retry_after(5000));
  client.publish("", "q", "old");
  set_policy(retry_after(100));
  broker.crash();
  client.publish("", "q", "new");
  broker.advance(100ms);
  EXPECT_EQ(client.drain("dead"), Strings{"new"});
  broker.advance(4900ms);
  EXPECT_EQ(client.drain("dead"), Strings{"old"});
}

TEST_F(Polices, ALowerLengthLimitTrimsALiveQueue) {
  client.declare_queue("q", dead_letters_to("dead"));
  client.publish_each("q", numbers(0, 100));
  set_policy(R"("max-length": 10)");
  EXPECT_EQ(client.drain("dead"), numbers(0, 90));
  EXPECT_EQ(client.drain("q"), numbers(90, 100));
}

TEST_F(Polices, TheLowerLimitCountsAndOtherwiseTheArgumentWins) {
  set_policy(R"("max-length": 1, "dead-letter-exchange": "amq.fanout")");
  client.declare_queue("q", dead_letters_to("dead", {{"x-max-length", 5}}));
  client.publish_each("q", numbers(0, 2));
  EXPECT_EQ(client.drain("dead"), Strings{"0"});
}

TEST_F(Polices, OnlyTheHighestThatAppliesIsUsed) {
  client.declare_queue("q");
  set_policy(R"("max-length": 1)");
  set_policy(R"("delivery-limit": 0)", R"("name": "high", "pattern": "q", "priority": 1)");
  set_policy(R"("max-length": 0)", R"("name": "other", "pattern": "q", "priority": 2, "apply-to": "quorum_queues")");
  client.publish_each("q", numbers(0, 3));
  client.requeue(client.must_get("q", false).tag);
  EXPECT_EQ(client.drain("q"), numbers(1, 3));
}

TEST_F(Polices, ALiveExchangeGainsAndLosesAnAlternate) {
  client.bind("dead", "amq.fanout", "");
  client.declare_exchange("quotes", "direct");
  set_policy(R"("alternate-exchange": "amq.fanout")");
  client.publish("quotes", "k", "caught");
  set_policy("");
  client.publish("quotes", "k", "dropped");
  EXPECT_EQ(client.drain("dead"), Strings{"caught"});
}

}  // namespace
}  // namespace leveret::test
