#include <fmt/format.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

class Routes : public Scenario {
 protected:
  Routes() { client.declare_queue("q"); }

  bool arrives(std::string_view exchange, std::string_view key, const Fields& headers = {}) {
    client.publish(exchange, key, "m", {.headers = headers});
    return client.drain("q") == Strings{"m"};
  }
};

TEST_F(Routes, DirectMatchesTheWholeKey) {
  client.bind("q", "amq.direct", "a.b");
  EXPECT_TRUE(arrives("amq.direct", "a.b"));
  EXPECT_FALSE(arrives("amq.direct", "a"));
  client.call<QueueUnbindOk>(QueueUnbind{0, "q", "amq.direct", "a.b"});
  EXPECT_FALSE(arrives("amq.direct", "a.b"));
}

TEST_F(Routes, AQueueGetsOneCopyThroughManyPathsAndACycle) {
  client.declare_exchange("x", "fanout");
  client.bind_exchange("x", "amq.fanout", "");
  client.bind_exchange("amq.fanout", "x", "");
  client.bind("q", "x", "a");
  client.bind("q", "amq.fanout", "b");
  EXPECT_TRUE(arrives("x", "any"));
}

TEST_F(Routes, HeadersMatchAllOrAny) {
  client.bind("q", "amq.headers", "", {{"a", 1}, {"b", "two"}, {"x-ignored", true}});
  client.bind("q", "amq.match", "", {{"x-match", "any"}, {"a", 1}, {"b", "two"}});
  EXPECT_TRUE(arrives("amq.headers", "", {{"b", "two"}, {"a", 1}}));
  EXPECT_FALSE(arrives("amq.headers", "", {{"a", 1}}));
  EXPECT_TRUE(arrives("amq.match", "", {{"a", 1}}));
  EXPECT_FALSE(arrives("amq.match", "", {{"a", "1"}}));
  EXPECT_THAT(refusal([&] { client.bind("q", "amq.match", "", {{"x-match", "some"}}); }), StartsWith("channel 406"));
}

TEST_F(Routes, HeadersThatStartWithXCountOnlyWhenAskedFor) {
  client.bind("q", "amq.headers", "", {{"x-match", "all-with-x"}, {"a", 1}, {"x-b", 2}});
  client.bind("q", "amq.match", "", {{"x-match", "any-with-x"}, {"a", 1}, {"x-b", 2}});
  EXPECT_FALSE(arrives("amq.headers", "", {{"a", 1}}));
  EXPECT_TRUE(arrives("amq.headers", "", {{"a", 1}, {"x-b", 2}}));
  EXPECT_TRUE(arrives("amq.match", "", {{"x-b", 2}}));
}

TEST_F(Routes, AnInternalExchangeIsReachedOnlyThroughAnother) {
  client.call<ExchangeDeclareOk>(ExchangeDeclare{.exchange = "x", .type = "fanout", .internal = true});
  client.bind("q", "x", "");
  client.bind_exchange("x", "amq.fanout", "");
  EXPECT_TRUE(arrives("amq.fanout", ""));
  EXPECT_THAT(refusal([&] { client.publish("x", "", ""); }), HasSubstr("cannot publish to internal exchange"));
}

TEST_F(Routes, AnAlternateExchangeTakesWhatMatchesNothing) {
  const Table arguments = table_of({{"alternate-exchange", "amq.fanout"}});
  client.call<ExchangeDeclareOk>(ExchangeDeclare{.exchange = "x", .type = "direct", .arguments = arguments.view()});
  client.declare_queue("bound");
  client.bind("bound", "x", "known");
  client.bind("q", "amq.fanout", "");
  EXPECT_TRUE(arrives("x", "unknown"));
  EXPECT_FALSE(arrives("x", "known"));
}

// Backtracking would not finish this in a lifetime.
TEST_F(Routes, NoTopicPatternIsExponential) {
  std::string pattern;
  std::string key = "a";
  for (int count = 0; count < 60; ++count) {
    pattern += "#.a.";
    key += ".a.a";
  }
  client.bind("q", "amq.topic", pattern + "b");
  EXPECT_FALSE(arrives("amq.topic", key));
  EXPECT_TRUE(arrives("amq.topic", key + ".b"));
}

bool topic_matches(std::span<const std::string> pattern, std::span<const std::string> key) {
  if (pattern.empty()) return key.empty();
  if (pattern[0] == "#") {
    return topic_matches(pattern.subspan(1), key) || (!key.empty() && topic_matches(pattern, key.subspan(1)));
  }
  return !key.empty() && (pattern[0] == "*" || pattern[0] == key[0]) &&
         topic_matches(pattern.subspan(1), key.subspan(1));
}

RC_GTEST_FIXTURE_PROP(Routes, TopicAgreesWithItsDefinitionThroughBindsAndUnbinds, ()) {
  const auto words = rc::gen::suchThat(
      rc::gen::resize(4, rc::gen::container<Strings>(rc::gen::element<std::string>("a", "b", "", "*", "#"))),
      [](const Strings& drawn) { return drawn != Strings{""}; });
  const auto joined = [](const Strings& parts) { return fmt::format("{}", fmt::join(parts, ".")); };
  std::set<Strings> bound;
  for (int step = 0; step < 20; ++step) {
    if (bound.size() < 3) {
      client.bind("q", "amq.topic", joined(*bound.insert(*words).first));
    } else {
      client.call<QueueUnbindOk>(
          QueueUnbind{0, "q", "amq.topic", joined(bound.extract(*rc::gen::elementOf(bound)).value())});
    }
    const Strings key = *words;
    const bool expected =
        std::ranges::any_of(bound, [&](const Strings& pattern) { return topic_matches(pattern, key); });
    RC_ASSERT(arrives("amq.topic", joined(key)) == expected);
  }
}

}  // namespace
}  // namespace leveret::test
