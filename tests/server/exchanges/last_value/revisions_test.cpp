#include "tests/support/last_value_scenario.h"

namespace leveret::test {
namespace {

class Revisions : public LastValueScenario {
 protected:
  Revisions() {
    declare({{"x-lvc-match", "topic"}, {"x-lvc-revisions", true}});
    client.bind("q", "lvc", "#");
    client.select_confirms();
  }
  std::int64_t next_revision() { return other.must_get("q").headers()["x-lvc-revision"].as_integer().value_or(0); }
};

TEST_F(Revisions, RiseAcrossKeysAndAreNotReusedAfterACrashUndoesThem) {
  put("a", "1");
  const std::int64_t first = next_revision();
  broker.hold_disk();
  erase("b");
  put("b", "lost");
  const std::int64_t second = next_revision();
  const std::int64_t third = next_revision();
  broker.crash();
  client.call<QueuePurgeOk>(QueuePurge{.queue = "q"});
  put("c", "1");
  EXPECT_GT(first, 0);
  EXPECT_GT(second, first);
  EXPECT_GT(third, second);
  EXPECT_GT(next_revision(), third);
  client.bind("q", "lvc", "a");
  EXPECT_EQ(next_revision(), first);
}

TEST_F(Revisions, AConditionalUpdateAppliesOnlyAtTheRevisionItNames) {
  put("a", "1", {{"x-lvc-if-revision", 0}});
  put("a", "2", {{"x-lvc-if-revision", 0}});
  const std::int64_t revision = next_revision();
  put("a", "3", {{"x-lvc-if-revision", std::to_string(revision)}});
  put("a", "", {{"x-lvc-if-revision", revision}, {"x-lvc-op", "delete"}});
  EXPECT_EQ(client.take_notices(), (Strings{"ack 1", "nack 2", "ack 3", "nack 4"}));
  EXPECT_THAT(received(), testing::ElementsAre(StartsWith("a=3 {x-lvc-revision: ")));
  EXPECT_EQ(values("a"), Strings{"a=3"});
}

TEST_F(Revisions, AFailedConditionIsNotReturnedOrSentToTheAlternateExchange) {
  client.declare_exchange("guarded", "x-lvc", true, {{"alternate-exchange", "amq.fanout"}});
  client.bind("q", "amq.fanout", "");
  client.publish("guarded", "a", "1", {.mandatory = true, .headers = {{"x-lvc-if-revision", 7}}});
  EXPECT_EQ(client.take_notices(), Strings{"nack 1"});
  EXPECT_THAT(received(), IsEmpty());
}

TEST_F(Revisions, APublisherCannotForgeTheBrokersHeaders) {
  client.declare_exchange("plain", "x-lvc");
  client.bind("q", "plain", "a");
  client.publish("plain", "a", "1",
                 {.headers = {{"x-lvc-replay", true},
                              {"x-lvc-revision", 9},
                              {"mine", 1},
                              {"x-lvc-snapshot-end", true},
                              {"x-lvc-reason", "expired"}}});
  EXPECT_EQ(received(), Strings{"a=1 {mine: 1}"});
}

TEST_F(Revisions, ABadHeaderChangesNothingAndIsNackedOrClosesTheChannel) {
  const std::array<Fields, 5> bad{
      Fields{{"x-lvc-op", "remove"}}, Fields{{"x-lvc-if-revision", "latest"}}, Fields{{"x-lvc-if-revision", -1}},
      Fields{{"x-lvc-if-revision", 0}, {"CC", Strings{"b"}}}, Fields{{"x-lvc-op", "merge"}, {"BCC", Strings{"b"}}}};
  for (const Fields& headers : bad) {
    put("a", "{}", headers);
    EXPECT_THAT(client.take_notices(), testing::ElementsAre(StartsWith("nack")));
    EXPECT_THAT(refusal([&] { other.publish("lvc", "a", "{}", {.headers = headers}); }),
                StartsWith("channel 406 PRECONDITION_FAILED - invalid header '" + headers[0].first + "'"));
  }
  EXPECT_THAT(received(), IsEmpty());
  EXPECT_THAT(values("#"), IsEmpty());
}

}  // namespace
}  // namespace leveret::test
