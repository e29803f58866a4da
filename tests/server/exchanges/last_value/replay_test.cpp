#include "tests/support/last_value_scenario.h"
#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

class LastValues : public Scenario {
 protected:
  LastValues() {
    client.declare_exchange("lvc", "x-lvc");
    client.declare_queue("q");
  }

  Strings replay_of(std::string_view key, std::string_view exchange = "lvc") {
    other.declare_queue("probe", {}, false);
    other.bind("probe", exchange, key);
    Strings bodies = other.drain("probe");
    other.call<QueueDeleteOk>(QueueDelete{.queue = "probe"});
    return bodies;
  }
};

TEST_F(LastValues, ANewBindingGetsTheLastValueMarkedAndThenEveryUpdate) {
  client.publish("lvc", "k", "old");
  client.publish("lvc", "k", "current", {.headers = {{"h", 1}}});
  client.bind("q", "lvc", "k");
  client.publish("lvc", "k", "next");
  const Received replay = client.must_get("q");
  EXPECT_EQ(replay.body, "current");
  EXPECT_EQ(show(replay.headers()), "{h: 1, x-lvc-replay: true}");
  EXPECT_EQ(show(client.must_get("q").headers()), "{}");
}

TEST_F(LastValues, RepeatingABindingOrRecoveringItReplaysNothing) {
  client.publish("lvc", "k", "v");
  client.bind("q", "lvc", "k");
  client.bind("q", "lvc", "k");
  broker.restart();
  client.bind("q", "lvc", "k");
  EXPECT_EQ(client.drain("q"), Strings{"v"});
}

TEST_F(LastValues, CcAndBccKeysAreKeptAndReplayedUnderTheirOwnKey) {
  client.publish("lvc", "k", "v", {.headers = {{"CC", Strings{"cc"}}, {"BCC", Strings{"bcc"}}}});
  client.bind("q", "lvc", "bcc");
  const Received replay = client.must_get("q");
  EXPECT_EQ(replay.routing_key, "bcc");
  EXPECT_EQ(show(replay.headers()), "{CC: [cc], x-lvc-replay: true}");
  EXPECT_EQ(replay_of("cc"), Strings{"v"});
}

TEST_F(LastValues, AReplayThroughAnExchangeDoesNotStepAnotherKeyBack) {
  client.publish("lvc", "a", "both", {.headers = {{"CC", Strings{"b"}}}});
  client.publish("lvc", "b", "newer b");
  client.declare_queue("watches b");
  client.bind("watches b", "amq.direct", "b");
  client.bind("q", "amq.direct", "a");
  client.bind_exchange("amq.direct", "lvc", "a");
  EXPECT_EQ(client.drain("q"), Strings{"both"});
  EXPECT_THAT(client.drain("watches b"), IsEmpty());
}

TEST_F(LastValues, ASubscriberWhoBindsWhileUpdatesAwaitTheDiskSeesNoGapOrRepeat) {
  broker.hold_disk();
  for (const std::string& value : numbers(0, 3)) client.publish("lvc", "k", value);
  other.send(QueueBind{0, "q", "lvc", "k"});
  for (const std::string& value : numbers(3, 6)) client.publish("lvc", "k", value);
  broker.release_disk();
  EXPECT_EQ(client.drain("q"), numbers(2, 6));
}

TEST_F(LastValues, EvenATransientValueIsConfirmedOnlyOnceItSurvivesACrash) {
  client.select_confirms();
  broker.hold_disk();
  client.publish("lvc", "k", "v", {.persistent = false});
  EXPECT_THAT(client.take_notices(), IsEmpty());
  broker.release_disk();
  EXPECT_EQ(client.take_notices(), Strings{"ack 1"});
  broker.crash();
  EXPECT_EQ(replay_of("k"), Strings{"v"});
}

TEST_F(LastValues, ANonDurableExchangeWritesNothingAndForgets) {
  client.declare_exchange("volatile", "x-lvc", false);
  client.publish("volatile", "k", "v");
  EXPECT_EQ(replay_of("k", "volatile"), Strings{"v"});
  EXPECT_EQ(disk.data_bytes(), 0U);
  broker.restart();
  client.declare_exchange("volatile", "x-lvc", false);
  EXPECT_THAT(replay_of("k", "volatile"), IsEmpty());
}

TEST_F(LastValues, DeletingTheExchangeDeletesItsValues) {
  client.publish("lvc", "k", "v");
  client.publish("lvc", "large", std::string(100'000, 'x'));
  client.call<ExchangeDeleteOk>(ExchangeDelete{.exchange = "lvc"});
  EXPECT_EQ(disk.data_bytes(), 0U);
  client.declare_exchange("lvc", "x-lvc");
  EXPECT_THAT(replay_of("k"), IsEmpty());
}

TEST_F(LastValues, AValueWithManyKeysIsStoredOnce) {
  const std::string body(10'000, 'x');
  client.publish("lvc", "k", body, {.headers = {{"BCC", numbers(0, 1000)}}});
  EXPECT_LT(disk.data_bytes(), 5 * body.size());
  broker.crash();
  EXPECT_EQ(replay_of("999"), Strings{body});
}

TEST_F(LastValues, AReplayDoesNotComeBackRoundToEarlierSubscribers) {
  client.bind_exchange("lvc", "amq.fanout", "");
  client.bind("q", "lvc", "k");
  client.publish("lvc", "k", "v");
  client.bind_exchange("amq.fanout", "lvc", "k");
  EXPECT_EQ(client.drain("q"), Strings{"v"});
}

class CacheRoutes : public LastValueScenario {};

TEST_F(CacheRoutes, AKeyConflatesAsOneWhicheverWayItCameToTheCache) {
  declare({{"x-lvc-ttl", 1000}});
  client.declare_exchange("front", "fanout");
  client.bind_exchange("lvc", "front", "");
  client.publish("front", "k", "replayed");
  client.declare_queue("slow", {{"x-conflate", true}});
  client.bind("slow", "lvc", "k");
  put("k", "direct");
  client.publish("front", "k", "through");
  put("other", "copied", {{"CC", Strings{"k"}}});
  put("k", "last");
  EXPECT_EQ(received("slow"), Strings{"k=last"});

  client.publish("front", "k", "through");
  broker.advance(1s);
  EXPECT_EQ(received("slow"), Strings{"k= {x-lvc-op: delete, x-lvc-reason: expired}"});
}

TEST_F(CacheRoutes, ACacheThatLacksADocumentTakesItWholeFromTheOneBefore) {
  declare();
  client.declare_exchange("first", "x-lvc");
  client.publish("first", "k", R"({"a":1})");
  client.bind_exchange("lvc", "first", "k");
  erase("k");
  client.publish("first", "k", R"({"b":2})", {.headers = {{"x-lvc-op", "merge"}}});
  EXPECT_EQ(values("k"), Strings{R"(k={"a":1,"b":2})"});
}

TEST_F(CacheRoutes, AValueRenewedForGoodIsReplayedWithNoDeadline) {
  declare({{"x-lvc-skip-unchanged", true}});
  client.publish("lvc", "k", "v", {.expiration = "300"});
  put("k", "v");
  client.bind("q", "lvc", "k");
  broker.advance(1s);
  EXPECT_EQ(client.drain("q"), Strings{"v"});
}

TEST_F(CacheRoutes, ASupersededMessageIsDroppedEvenAtItsDeliveryLimit) {
  client.declare_queue("slow", dead_letters_to("q", {{"x-conflate", true}, {"x-delivery-limit", 0}}));
  client.publish("", "slow", "old");
  const Received old = client.must_get("slow", false);
  client.publish("", "slow", "new");
  client.requeue(old.tag);
  EXPECT_EQ(client.drain("slow"), Strings{"new"});
  EXPECT_THAT(client.drain("q"), IsEmpty());
}

}  // namespace
}  // namespace leveret::test
