#include "tests/support/last_value_scenario.h"

namespace leveret::test {
namespace {

class Resuming : public LastValueScenario {
 protected:
  Resuming() { start(); }

  void start() {
    declare({{"x-lvc-match", "topic"}, {"x-lvc-revisions", true}, {"x-lvc-delete-memory", 1000}});
    for (const char* key : {"a", "b", "c"}) put(key, "1");
    revision = read("#").revision;
  }
  void put_at_once(int from, int to, const Fields& headers = {}) {
    Buffer frames;
    for (const std::string& key : numbers(from, to))
      frames.append(client.publish_frames("lvc", "n." + key, "", {.headers = headers}).view());
    client.send_bytes(frames.view());
  }

  std::int64_t revision = 0;
};

TEST_F(Resuming, OnlyWhatHasChangedComesEvenAfterACrashOrAFailover) {
  EXPECT_THAT(since(revision), IsEmpty());
  put("a", "2");
  merge("a", "3");
  erase("b");
  broker.crash();
  broker.fail_over();
  EXPECT_EQ(since(revision), (Strings{"a=3", "b deleted"}));
  EXPECT_EQ(since(revision, "b"), Strings{"b deleted"});
  EXPECT_THAT(since(revision, "c"), IsEmpty());
}

TEST_F(Resuming, FromBeforeAForgottenDeleteIsAReset) {
  erase("b");
  const std::int64_t later = read("#").revision;
  broker.advance(1s);
  broker.crash();
  EXPECT_EQ(since(revision), (Strings{"reset", "a=1", "c=1"}));
  EXPECT_THAT(since(later), IsEmpty());
}

TEST_F(Resuming, FromAnUpdateThatWasUndoneIsAReset) {
  client.bind("q", "lvc", "a", {{"x-lvc-snapshot", "none"}});
  broker.hold_disk();
  put("a", "undone");
  const std::int64_t undone = std::stoll(client.must_get("q").header("x-lvc-revision"));
  broker.crash();
  put("b", "2");
  broker.restart();
  EXPECT_EQ(since(undone, "a"), (Strings{"reset", "a=1"}));
  EXPECT_EQ(since(revision), Strings{"b=2"});
}

TEST_F(Resuming, ThroughAConflatingQueueIsAResetAfterAnyCrash) {
  client.declare_queue("board", {{"x-conflate", true}});
  const Fields arguments{{"x-lvc-since", revision}, {"x-lvc-snapshot", "only"}};
  broker.restart();
  client.bind("board", "lvc", "a", arguments);
  EXPECT_THAT(received("board"), IsEmpty());
  broker.crash();
  client.bind("board", "lvc", "a", arguments);
  EXPECT_THAT(received("board"), testing::ElementsAre(HasSubstr("x-lvc-reset"), StartsWith("a=1")));
}

TEST_F(Resuming, ThroughAnExchangeIsAResetAfterAnyCrashSinceAConflatingQueueMayFollow) {
  client.bind("q", "amq.fanout", "");
  broker.crash();
  client.call<ExchangeBindOk>(
      ExchangeBind{0, "amq.fanout", "lvc", "a", false, table_of({{"x-lvc-since", revision}}).view()});
  EXPECT_THAT(received(), testing::ElementsAre(HasSubstr("x-lvc-reset"), StartsWith("a=1")));
}

TEST_F(Resuming, FromAnotherExchangeOfThatNameOrFromTheFutureIsAReset) {
  const std::int64_t old = revision;
  client.call<ExchangeDeleteOk>(ExchangeDelete{.exchange = "lvc"});
  start();
  for (const std::int64_t doubtful : {old, revision + 1000, std::int64_t{0}})
    EXPECT_EQ(since(doubtful, "a"), (Strings{"reset", "a=1"}));
}

TEST_F(Resuming, AWaitingMessageCannotCarryAValueAheadOfTheReset) {
  client.declare_queue("board", {{"x-conflate", true}});
  client.bind("board", "lvc", "a");
  client.bind("board", "lvc", "a", {{"x-lvc-since", 0}});
  EXPECT_THAT(received("board"), testing::ElementsAre(HasSubstr("x-lvc-reset"), StartsWith("a=1")));
}

TEST_F(Resuming, AResetStaysAheadOfLaterValuesThroughARestart) {
  client.declare_queue("board", {{"x-conflate", true}});
  client.bind("board", "lvc", "a");
  erase("a");
  client.bind("board", "lvc", "a", {{"x-lvc-since", 0}});
  broker.restart();
  put("a", "2");
  EXPECT_THAT(received("board"), testing::ElementsAre(HasSubstr("x-lvc-reset"), StartsWith("a=2")));
}

TEST_F(Resuming, ACacheDoesNotPassOnAnothersReset) {
  client.declare_exchange("copy", "x-lvc");
  client.bind("q", "copy", "a");
  client.call<ExchangeBindOk>(ExchangeBind{0, "copy", "lvc", "a", false, table_of({{"x-lvc-since", 0}}).view()});
  EXPECT_THAT(received(), testing::ElementsAre(StartsWith("a=1")));
}

TEST_F(Resuming, ItsWorkFollowsTheKeysThatChangedAndTheDeletesRememberedAreBounded) {
  put_at_once(0, 100'001);
  revision = read("a").revision;
  put_at_once(50'000, 50'003);
  const std::uint64_t before = broker.core().scheduler().work_done();
  EXPECT_EQ(since(revision).size(), 3U);
  EXPECT_LT(broker.core().scheduler().work_done() - before, 100U);

  put_at_once(0, 100'000, {{"x-lvc-op", "delete"}});
  EXPECT_THAT(since(revision, "a"), IsEmpty());
  erase("b");
  EXPECT_EQ(since(revision, "a"), (Strings{"reset", "a=1"}));
}

TEST_F(Resuming, ItNeedsRevisionsAndASnapshot) {
  client.declare_exchange("plain", "x-lvc");
  EXPECT_THAT(refusal([&] { client.bind("q", "plain", "a", {{"x-lvc-since", 1}}); }),
              HasSubstr("neither x-lvc-revisions nor a history"));
  EXPECT_THAT(refusal([&] { client.bind("q", "lvc", "a", {{"x-lvc-since", 1}, {"x-lvc-snapshot", "none"}}); }),
              HasSubstr("without a snapshot"));
}

TEST_F(Resuming, APublisherCannotForgeAReset) {
  put("a", "2", {{"x-lvc-reset", true}});
  EXPECT_EQ(since(revision), Strings{"a=2"});
}

}  // namespace
}  // namespace leveret::test
