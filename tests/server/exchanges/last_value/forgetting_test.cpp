#include "tests/support/last_value_scenario.h"

namespace leveret::test {
namespace {

class Forgetting : public LastValueScenario {
 protected:
  void declare_and_watch(Fields arguments) {
    arguments.emplace_back("x-lvc-match", "topic");
    declare(arguments);
    client.bind("q", "lvc", "#");
  }
};

TEST_F(Forgetting, ADeleteReachesSubscribersAndSurvivesACrash) {
  declare_and_watch({});
  put("a", "1");
  put("b", "");
  erase("a");
  EXPECT_EQ(received(), (Strings{"a=1", "b=", "a= {x-lvc-op: delete}"}));
  broker.crash();
  EXPECT_EQ(values("#"), Strings{"b="});
}

TEST_F(Forgetting, ADeleteIsConfirmedOnlyOnceSyncedAndSoIsItsRepeat) {
  declare();
  put("a", "1");
  client.select_confirms();
  broker.hold_disk();
  erase("a");
  erase("a");
  EXPECT_THAT(client.take_notices(), IsEmpty());
  broker.release_disk();
  EXPECT_EQ(client.take_notices(), (Strings{"ack 1", "ack 2"}));
}

TEST_F(Forgetting, DeletingEveryKeyLeavesNothingOnDisk) {
  declare();
  for (const std::string& key : numbers(0, 50)) put(key, "v");
  for (const std::string& key : numbers(0, 50)) erase(key);
  EXPECT_EQ(disk.data_bytes(), 0U);
}

TEST_F(Forgetting, AValueExpiresAfterItsLastUpdateAcrossARestartAndIsAnnounced) {
  declare_and_watch({{"x-lvc-ttl", "1000"}});
  put("a", "1");
  broker.advance(600ms);
  put("a", "2");
  broker.restart(999ms);
  EXPECT_EQ(values("a"), Strings{"a=2"});
  broker.advance(1ms);
  EXPECT_THAT(values("a"), IsEmpty());
  EXPECT_EQ(received(), (Strings{"a=1", "a=2", "a= {x-lvc-op: delete, x-lvc-reason: expired}"}));
}

TEST_F(Forgetting, AReplayKeepsItsExpirationAndDiesAtTheOriginalDeadline) {
  declare();
  client.publish("lvc", "a", "1", {.expiration = "1000"});
  broker.advance(700ms);
  client.declare_queue("unread");
  for (const char* queue : {"q", "unread"}) client.bind(queue, "lvc", "a");
  EXPECT_EQ(Properties::of(client.must_get("q").properties)[Property::expiration], "1000");
  broker.advance(300ms);
  EXPECT_EQ(received("unread"), Strings{"a= {x-lvc-op: delete, x-lvc-reason: expired}"});
}

TEST_F(Forgetting, AnOverdueValueIsAbsentBeforeItsTimerFires) {
  declare({{"x-lvc-ttl", 10}});
  merge("a", R"({"old":1})");
  client.bind("q", "lvc", "a", {{"x-lvc-snapshot", "none"}});
  broker.jump(10ms);
  merge("a", R"({"new":1})");
  EXPECT_EQ(received(), Strings{R"(a={"new":1})"});
}

TEST_F(Forgetting, TheLeastRecentlyUpdatedKeyIsEvictedAlsoAfterARestart) {
  declare_and_watch({{"x-lvc-max-keys", 2}});
  for (const char* key : {"a", "b", "a"}) put(key, "1");
  broker.restart();
  put("c", "1");
  EXPECT_EQ(values("#"), (Strings{"a=1", "c=1"}));
  EXPECT_EQ(received().back(), "b= {x-lvc-op: delete, x-lvc-reason: evicted}");
}

TEST_F(Forgetting, BodiesCountTowardsMaxBytesAndOneThatCannotFitGoesAlone) {
  declare_and_watch({{"x-lvc-max-bytes", 6}});
  for (const char* key : {"a", "b", "c"}) put(key, "12");
  put("d", "123");
  put("e", "1234567");
  EXPECT_EQ(values("#"), (Strings{"c=12", "d=123"}));
}

TEST_F(Forgetting, AnUnchangedBodyIsConfirmedAndRenewsTheKeyButIsNotDelivered) {
  declare_and_watch({{"x-lvc-skip-unchanged", true}, {"x-lvc-ttl", 1000}, {"x-lvc-revisions", true}});
  client.select_confirms();
  put("a", "1");
  const std::string revision = other.must_get("q").header("x-lvc-revision");
  broker.advance(900ms);
  client.publish("lvc", "a", "1", {.mandatory = true});
  EXPECT_EQ(client.take_notices(), (Strings{"ack 1", "ack 2"}));
  broker.crash(900ms);
  EXPECT_THAT(received(), IsEmpty());
  client.bind("q", "lvc", "a");
  EXPECT_EQ(other.must_get("q").header("x-lvc-revision"), revision);
}

TEST_F(Forgetting, AWrongOrChangedArgumentIsNamed) {
  const Fields wrong{{"x-lvc-match", "regex"}, {"x-lvc-ttl", 0},       {"x-lvc-max-keys", "ten"},
                     {"x-lvc-max-bytes", -1},  {"x-lvc-revisions", 2}, {"x-lvc-skip-unchanged", ""},
                     {"x-lvc-tll", 5}};
  for (const auto& field : wrong) {
    EXPECT_THAT(refusal([&] { declare({field}); }),
                StartsWith("channel 406 PRECONDITION_FAILED - invalid arg '" + field.first + "'"));
  }
  declare({{"x-lvc-ttl", 5}});
  declare({{"x-lvc-ttl", "5"}, {"x-lvc-revisions", "False"}, {"x-lvc-match", "exact"}});
  EXPECT_THAT(refusal([&] { declare({{"x-lvc-ttl", 6}}); }), HasSubstr("inequivalent arg 'x-lvc-ttl'"));
}

}  // namespace
}  // namespace leveret::test
