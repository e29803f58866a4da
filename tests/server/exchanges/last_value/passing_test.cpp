#include "tests/support/last_value_scenario.h"

namespace leveret::test {
namespace {

class Passing : public LastValueScenario {
 protected:
  void pass(std::string_view key, std::string_view body) { put(key, body, {{"x-lvc-op", "pass"}}); }
};

TEST_F(Passing, AMessageIsRoutedAndChangesNothing) {
  declare({{"x-lvc-history", 5}, {"x-lvc-skip-unchanged", true}});
  put("a", "1");
  client.bind("q", "lvc", "a", {{"x-lvc-snapshot", "none"}});
  pass("a", "1");
  put("a", "2", {{"colour", "red"}, {"x-lvc-op", "pass"}, {"x-lvc-replay", true}});
  const Received first = other.must_get("q");
  EXPECT_FALSE(first.headers().find("x-lvc-revision"));
  EXPECT_FALSE(other.must_get("q").headers().find("x-lvc-replay"));
  EXPECT_EQ(history("a"), Strings{"a=1"});
}

TEST_F(Passing, ItConflatesWithItsKindAndNeverReplacesAValue) {
  declare();
  client.declare_queue("slow", {{"x-conflate", true}});
  client.bind("slow", "lvc", "a");
  put("a", "value");
  pass("a", "first");
  pass("a", "second");
  EXPECT_EQ(client.drain("slow"), (Strings{"value", "second"}));
}

TEST_F(Passing, ItReplacesNoValueBehindAnotherExchangeEither) {
  declare({{"alternate-exchange", "amq.fanout"}});
  client.bind_exchange("amq.fanout", "lvc", "bound");
  client.declare_queue("slow", {{"x-conflate", true}});
  client.bind("slow", "amq.fanout", "");
  for (const char* key : {"bound", "unbound"}) {
    put(key, "value");
    pass(key, "passing");
    EXPECT_EQ(client.drain("slow"), (Strings{"value", "passing"})) << key;
  }
}

TEST_F(Passing, ADeadLetterThatNoQueueTakesIsStillHeld) {
  declare();
  client.declare_queue(
      "jobs", {{"x-dead-letter-exchange", "lvc"}, {"x-dead-letter-strategy", "at-least-once"}, {"x-message-ttl", 1}});
  client.publish("", "jobs", "1", {.headers = {{"x-lvc-op", "pass"}}});
  broker.advance(10ms);
  client.bind("q", "lvc", "jobs");
  broker.advance(1h);
  EXPECT_EQ(client.drain("q"), Strings{"1"});
}

TEST_F(Passing, ABindingOfValuesOnlyGetsNoneAndGetsEachKeyOfAnUpdate) {
  declare({{"x-lvc-match", "topic"}});
  client.declare_queue("slow", {{"x-conflate", true}});
  client.bind("slow", "lvc", "#", {{"x-lvc-values-only", true}});
  pass("a", "passing");
  put("a", "both", {{"CC", Strings{"b"}}});
  put("a", "newer");
  EXPECT_THAT(received("slow"), testing::ElementsAre("a=newer", StartsWith("b=both")));
}

TEST_F(Passing, AQueueOfWholeValuesGetsNoPatch) {
  declare();
  client.declare_queue("whole", {{"x-whole-values", true}});
  client.bind("whole", "lvc", "a");
  put("a", R"({"x":1})");
  merge("a", R"({"y":2})");
  EXPECT_EQ(client.drain("whole"), (Strings{R"({"x":1})", R"({"x":1,"y":2})"}));
}

}  // namespace
}  // namespace leveret::test
