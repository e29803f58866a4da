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

TEST_F(Polices, AnOperatorsPolicyCapsBothThePolicyAndTheArgumentsAndSurvivesACrash) {
  const auto set_cap = [&](std::string_view definition) {
    broker.import(fmt::format(
        R"({{"parameters": [{{"component": "operator_policy", "name": "p", "value": {{"pattern": "^q", "definition": {{{}}}}}}}]}})",
        definition));
  };
  client.declare_queue("q", {{"x-max-length", 5}});
  set_policy(retry_after(100) + R"(, "max-length": 4, "delivery-limit": -1)");
  set_cap(R"("max-length": 2, "message-ttl": 5000, "delivery-limit": 0)");
  broker.crash();
  client.publish_each("q", numbers(0, 4));
  client.reject(client.must_get("q", false).tag);
  EXPECT_EQ(broker.core().find_host("/")->find_queue("q")->settings().delivery_limit, 0U);
  EXPECT_EQ(client.drain("dead"), numbers(0, 3));
  broker.advance(100ms);
  EXPECT_EQ(client.drain("dead"), Strings{"3"});
}

// Each row was observed on RabbitMQ 4.2.5.
TEST_F(Polices, OneWithAKeyThatTheQueuesTypeLacksIsPassedOver) {
  struct Row {
    const char* setting;
    bool for_classic;
    bool for_quorum;
  };
  set_policy(R"("message-ttl": 1)");
  for (const auto& [setting, for_classic, for_quorum] : {
           Row{R"("max-age": "1D")", false, false},
           Row{R"("stream-max-segment-size-bytes": 1000)", false, false},
           Row{R"("initial-cluster-size": 1)", false, false},
           Row{R"("max-in-memory-length": 5)", false, true},
           Row{R"("max-in-memory-bytes": 5)", false, true},
           Row{R"("target-group-size": 1)", false, true},
           Row{R"("queue-mode": "lazy")", true, false},
           Row{R"("queue-master-locator": "min-masters")", true, false},
           Row{R"("ha-mode": "all")", true, false},
           Row{R"("ha-sync-mode": "automatic")", true, false},
           Row{R"("max-priority": 5)", true, false},
           Row{R"("queue-version": 2)", true, true},
           Row{R"("queue-leader-locator": "balanced")", true, true},
           Row{R"("stream-filter-size-bytes": 32)", true, true},
           Row{R"("alternate-exchange": "x")", true, true},
           Row{R"("consumer-timeout": 999999)", true, true},
       }) {
    set_policy(setting, R"("name": "high", "pattern": "^q", "priority": 10)");
    const Policies& policies = broker.core().find_host("/")->policies();
    EXPECT_EQ(policies.for_queue({.name = "q"})->name, for_classic ? "high" : "p") << setting;
    EXPECT_EQ(policies.for_queue({.name = "q", .type = "quorum"})->name, for_quorum ? "high" : "p") << setting;
  }
}

TEST_F(Polices, OneThatRabbitMqWouldPassOverHidesNoDeadLetterExchange) {
  client.declare_queue("q");
  set_policy(retry_after(5000));
  for (const char* setting :
       {R"("max-age": "1D")", R"("delivery-limit": 3)", R"("dead-letter-strategy": "at-most-once")"}) {
    set_policy(setting, R"("name": "high", "pattern": "^q", "priority": 10)");
    client.publish("", "q", setting);
    client.reject(client.must_get("q", false).tag);
    EXPECT_EQ(client.drain("dead"), Strings{setting});
  }
}

TEST_F(Polices, OverflowBeatsTheArgumentOnlyOnAQuorumQueue) {
  set_policy(R"("overflow": "reject-publish")");
  for (const std::string type : {"classic", "quorum"}) {
    client.declare_queue("q" + type, {{"x-queue-type", type}, {"x-max-length", 1}, {"x-overflow", "drop-head"}});
    client.publish_each("q" + type, numbers(0, 2));
  }
  EXPECT_EQ(client.drain("qclassic"), Strings{"1"});
  EXPECT_EQ(client.drain("qquorum"), Strings{"0"});
}

}  // namespace
}  // namespace leveret::test
