#include "tests/support/last_value_scenario.h"

namespace leveret::test {
namespace {

class CachePolicies : public LastValueScenario {
 protected:
  CachePolicies() : LastValueScenario(tiny_limits()) {}
};

TEST_F(CachePolicies, ATtlCountsFromEachValuesLastUpdateAndCanBeRaised) {
  declare({{"x-lvc-match", "topic"}});
  put("old", "1");
  broker.advance(100ms);
  put("new", "1");
  client.bind("q", "lvc", "#", {{"x-lvc-snapshot", "none"}});
  set_policy(R"("lvc-ttl": 100)");
  EXPECT_EQ(received(), Strings{"old= {x-lvc-op: delete, x-lvc-reason: expired}"});
  set_policy(R"("lvc-ttl": 500)");
  broker.crash(499ms);
  EXPECT_EQ(values("#"), Strings{"new=1"});
  broker.advance(1ms);
  EXPECT_EQ(received(), Strings{"new= {x-lvc-op: delete, x-lvc-reason: expired}"});
}

TEST_F(CachePolicies, TheSmallerOfAnArgumentAndAPolicyCounts) {
  declare({{"x-lvc-ttl", 100}, {"x-lvc-history", 2}});
  set_policy(R"("lvc-ttl": 5000, "lvc-history": 9)");
  declare({{"x-lvc-ttl", 100}, {"x-lvc-history", 2}});
  for (const char* body : {"1", "2", "3"}) put("a", body);
  EXPECT_EQ(history("a"), (Strings{"a=2", "a=3"}));
  broker.advance(100ms);
  EXPECT_THAT(values("a"), IsEmpty());
}

TEST_F(CachePolicies, ANewLimitEvictsTheLeastRecentlyUpdatedEvenAfterARestart) {
  declare({{"x-lvc-match", "topic"}});
  for (const std::string& key : numbers(0, 100)) put(key, "x");
  put("0", "y");
  set_policy(R"("lvc-max-keys": 4)");
  EXPECT_EQ(values("#"), (Strings{"0=y", "97=x", "98=x", "99=x"}));
  broker.crash();
  set_policy(R"("lvc-max-bytes": 2)");
  EXPECT_EQ(values("#"), (Strings{"0=y", "99=x"}));
  set_policy("");
  put("more", "xyz");
  EXPECT_EQ(values("#").size(), 3U);
}

TEST_F(CachePolicies, AValueThatALoweredLimitCannotFitIsEvictedAlone) {
  declare({{"x-lvc-match", "topic"}});
  put("small", "1");
  for (const std::size_t limit : {1000U, 100U}) {
    put("large", std::string(limit + 1, 'x'));
    set_policy(R"("lvc-max-bytes": )" + std::to_string(limit));
    EXPECT_EQ(values("#"), Strings{"small=1"});
  }
}

TEST_F(CachePolicies, AHistoryStartsFromThePresentValueAndLeavesNothingBehind) {
  declare({{"x-lvc-match", "topic"}});
  put("a", "1");
  set_policy(R"("lvc-history": 5)");
  const std::int64_t revision = read("#").revision;
  for (const char* body : {"2", "3"}) put("a", body);
  put("b", "1");
  erase("b");
  EXPECT_EQ(history("a"), (Strings{"a=1", "a=2", "a=3"}));
  set_policy(R"("lvc-history": 2)");
  EXPECT_EQ(history("a"), (Strings{"a=2", "a=3"}));
  set_policy("");
  for (const auto space : {storage::Space::log_chunk, storage::Space::deletion_block, storage::Space::exchange_state})
    EXPECT_EQ(disk.records_in(space), 0U);
  set_policy(R"("lvc-history": 5)");
  EXPECT_EQ(since(revision), (Strings{"reset", "a=3"}));
}

TEST_F(CachePolicies, AWrongValueIsRefusedByName) {
  EXPECT_THAT([&] { set_policy(R"("lvc-history": 0)"); },
              testing::ThrowsMessage<std::exception>(HasSubstr("'lvc-history'")));
}

}  // namespace
}  // namespace leveret::test
