#include "tests/support/last_value_scenario.h"

namespace leveret::test {
namespace {

class KeyHistories : public LastValueScenario {
 protected:
  KeyHistories() : LastValueScenario(tiny_limits()) {}

  void declare_with(std::int64_t depth, Fields more = {}) {
    more.emplace_back("x-lvc-match", "topic");
    more.emplace_back("x-lvc-history", depth);
    declare(more);
  }
};

TEST_F(KeyHistories, AKeysLastChangesComeOldestFirstAsWholeDocuments) {
  declare_with(4);
  put("a", "dropped");
  put("a", R"({"x":1})");
  merge("a", R"({"y":2})");
  erase("a");
  put("a", "back");
  put("gone", "1");
  erase("gone");
  erase("never there");
  broker.crash(24h);
  EXPECT_EQ(history("#"),
            (Strings{R"(a={"x":1})", R"(a={"x":1,"y":2})", "a deleted", "a=back", "gone=1", "gone deleted"}));
  EXPECT_EQ(read("a", {{"x-lvc-history", 2}}).changes, (Strings{"a deleted", "a=back"}));
  EXPECT_EQ(read("#").changes, Strings{"a=back"});
  client.bind("q", "lvc", "gone", {{"x-lvc-history", 2}});
  EXPECT_THAT(received(), testing::Each(HasSubstr("x-lvc-replay: true, x-lvc-revision: ")));
}

TEST_F(KeyHistories, ABusyKeyNeitherGrowsTheDiskNorPushesOutAQuietOne) {
  declare_with(3);
  for (const std::string& number : numbers(0, 3)) put("quiet", number + std::string(number == "1" ? 700 : 0, 'x'));
  for (const std::string& number : numbers(0, 3000)) put("busy", number);
  EXPECT_LT(disk.data_bytes(), 25'000U);
  broker.crash();
  EXPECT_EQ(history("#"),
            (Strings{"busy=2997", "busy=2998", "busy=2999", "quiet=0", "quiet=1" + std::string(700, 'x'), "quiet=2"}));
}

TEST_F(KeyHistories, EachChangeExpiresInItsOwnTime) {
  declare_with(9, {{"x-lvc-ttl", 100}, {"x-lvc-delete-memory", 0}});
  put("a", "1");
  broker.advance(60ms);
  put("a", "2");
  broker.advance(40ms);
  EXPECT_EQ(history("a"), Strings{"a=2"});
  broker.advance(60ms);
  EXPECT_EQ(history("a"), Strings{"a deleted"});
  broker.advance(2s);
  EXPECT_THAT(history("a"), IsEmpty());
  EXPECT_EQ(disk.records_in(storage::Space::log_chunk) + disk.records_in(storage::Space::deletion_block), 0U);
}

TEST_F(KeyHistories, TheOldestChangesGiveWayToASizeLimitBeforeAnyValue) {
  declare_with(3, {{"x-lvc-max-bytes", 12}});
  for (const char* body : {"a1", "a2"}) put("a", body);
  for (const char* body : {"b1", "b2", "b3", "b4", "b5"}) put("b", body);
  EXPECT_EQ(history("#"), (Strings{"a=a1", "a=a2", "b=b3", "b=b4", "b=b5"}));
  put("c", "cccccc");
  EXPECT_EQ(history("#"), (Strings{"a=a2", "b=b4", "b=b5", "c=cccccc"}));
}

TEST_F(KeyHistories, AnEvictedKeyLosesItsPastForGood) {
  declare_with(5, {{"x-lvc-max-keys", 1}});
  put("a", "1");
  put("b", "1");
  broker.crash();
  put("a", "2");
  broker.crash();
  EXPECT_EQ(history("#"), (Strings{"a deleted", "a=2", "b deleted"}));
}

TEST_F(KeyHistories, AKeyThatIsNamedTwiceChangesOnce) {
  declare_with(3);
  put("k", "1");
  put("k", "2", {{"CC", Strings{"k", "j", "j"}}, {"BCC", Strings{"k"}}});
  EXPECT_EQ(history("#"), (Strings{"j=2", "k=1", "k=2"}));
}

TEST_F(KeyHistories, ALongOneTakesManyTurnsAndJoinsTheLiveUpdatesWithoutAGap) {
  declare_with(1000);
  for (const std::string& number : numbers(0, 200)) put("k", number);
  other.set_prefetch(0);
  broker.step_by_hand();
  other.send(QueueBind{0, "q", "lvc", "k", false, table_of({{"x-lvc-history", 1000}}).view()});
  for (const std::string& number : numbers(200, 500)) {
    if (number == "210") {
      EXPECT_FALSE(other.has_reply());
    }
    broker.run_turn();
    put("k", number);
  }
  broker.step_by_hand(false);
  other.take_reply<QueueBindOk>();
  EXPECT_EQ(client.drain("q"), numbers(0, 500));
}

TEST_F(KeyHistories, ATransientCacheHasOneToo) {
  client.declare_exchange("lvc", "x-lvc", false, {{"x-lvc-history", 50}});
  for (const std::string& number : numbers(0, 60)) put("a", number);
  EXPECT_EQ(history("a").size(), 50U);
  broker.crash();
  EXPECT_EQ(disk.data_bytes(), 0U);
}

TEST_F(KeyHistories, AWrongDepthIsRefused) {
  EXPECT_THAT(refusal([&] { declare_with(1001); }),
              HasSubstr("'x-lvc-history' for exchange 'lvc' in vhost '/': expected a whole number from 1 to 1000"));
  declare_with(2);
  EXPECT_THAT(refusal([&] { declare_with(3); }), HasSubstr("inequivalent arg 'x-lvc-history'"));
  EXPECT_THAT(refusal([&] { client.bind("q", "lvc", "a", {{"x-lvc-history", 0}}); }), HasSubstr("from 1 to 1000"));
}

using ResidentHistories = LastValueScenario;

TEST_F(ResidentHistories, AValueThatIsOnlyInTheLogComesBackAsItWas) {
  declare({{"x-lvc-history", 3}, {"x-lvc-ttl", 100}});
  put("back", "1");
  erase("back");
  put("back", "2");
  put("new", "2");
  const std::int64_t revision = read("new").revision;
  EXPECT_EQ(disk.records_in(storage::Space::journal_block), 1U);
  broker.crash(99ms);
  EXPECT_EQ(history("back"), (Strings{"back=1", "back deleted", "back=2"}));
  EXPECT_EQ(values("new"), Strings{"new=2"});
  EXPECT_THAT(since(revision, "new"), IsEmpty());
  broker.advance(1ms);
  EXPECT_THAT(values("new"), IsEmpty());
}

TEST_F(ResidentHistories, AValueThatCannotFitCostsOtherKeysNoHistory) {
  declare({{"x-lvc-match", "topic"}, {"x-lvc-history", 5}, {"x-lvc-max-bytes", 200'000}});
  for (int change = 0; change < 4; ++change) {
    for (const std::string& key : numbers(0, 1000)) put("small." + key, "0123456789");
  }
  put("large", std::string(200'001, 'x'));
  EXPECT_EQ(history("small.*").size(), 4000U);
}

TEST_F(ResidentHistories, AValueOutlivesTheLogThatHadIt) {
  declare();
  for (const char* policy : {"", R"("lvc-history": 3, "lvc-max-bytes": 2)"}) {
    set_policy(R"("lvc-history": 3)");
    const std::string body = std::to_string(*policy == '\0' ? 1 : 2);
    put("quiet", body);
    for (const char* busy : {"a", "b"}) put("busy", busy);
    set_policy(policy);
    broker.crash();
    EXPECT_EQ(values("quiet"), Strings{"quiet=" + body});
  }
}

}  // namespace
}  // namespace leveret::test
