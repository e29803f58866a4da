#include <fmt/format.h>

#include "server/broker/explain.h"
#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

class Traces : public Scenario {
 protected:
  Traces() {
    other.declare_queue("traces");
    other.bind("traces", "amq.rabbitmq.trace", "#");
    other.consume("traces", true);
    host().set_tracing(true);
  }

  VirtualHost& host() { return *broker.core().find_host("/"); }
  // Each is the routing key, the body, and those of these headers that the step has.
  Strings steps() {
    Strings shown;
    for (const Received& step : other.take_deliveries()) {
      std::string& line = shown.emplace_back(fmt::format("{} {}", step.routing_key, step.body));
      for (const char* name : {"outcome", "routed_queues", "reason", "redelivered"}) {
        if (step.headers().find(name)) line += ' ' + step.header(name);
      }
    }
    return shown;
  }
};

TEST_F(Traces, AMessageIsFollowedThroughADelayAndARetryLoopInOrder) {
  client.declare_exchange("later", "x-delayed-message", true, {{"x-delayed-type", "fanout"}});
  client.declare_queue("jobs", dead_letters_to("wait"));
  client.declare_queue("wait", dead_letters_to("gone", {{"x-message-ttl", 10}}));
  client.bind("jobs", "later", "");
  client.consume("jobs");
  client.publish("later", "k", "m", {.headers = {{"x-delay", 5}}});
  broker.advance(5ms);
  client.reject(1);
  broker.advance(10ms);
  EXPECT_EQ(steps(), (Strings{"publish.later m kept []", "release.later m routed [jobs]", "deliver.jobs m 0",
                              "dead-letter.jobs m routed [wait] rejected", "dead-letter.wait m unroutable [] expired",
                              "drop.wait m dead_letter_not_taken"}));
}

TEST_F(Traces, ACopyIsNeverDeadLetteredAndSoFeedsNoFurtherTrace) {
  client.declare_queue("parked", {{"x-max-length", 1}});
  client.declare_queue("behind", dead_letters_to("parked", {{"x-max-length", 1}, {"x-message-ttl", 5}}));
  client.bind("behind", "amq.rabbitmq.trace", "#");
  client.publish("", "parked", "job");
  for (const std::string& body : numbers(0, 3)) client.publish("", "absent", body);
  broker.advance(10ms);
  EXPECT_EQ(steps().size(), 4U);
  EXPECT_EQ(client.drain("parked"), Strings{"job"});
}

TEST_F(Traces, InAFullHostACopyHasNoBody) {
  broker.import(R"({"parameters": [{"component": "vhost-limits", "value": {"max-stored-bytes": 0}}]})");
  EXPECT_THAT(refusal([&] { client.publish("", "q", "body"); }), HasSubstr("max-stored-bytes"));
  EXPECT_THAT(steps(), testing::ElementsAre(testing::StartsWith("publish.  refused")));
}

TEST_F(Traces, ARefusalThatWasAnsweredShowsItsCause) {
  client.declare_exchange("cache", "x-lvc");
  client.publish("cache", "k", "word",
                 {.headers = {{"x-lvc-op", "increment"}, {"x-lvc-reply", true}}, .reply_to = "absent"});
  EXPECT_THAT(steps(), testing::ElementsAre(HasSubstr("increment")));
}

TEST_F(Traces, EachKindOfDropNamesTheMessageAndTheReason) {
  const std::vector<std::pair<Fields, std::string>> cases{
      {{{"x-max-length", 1}}, "first maxlen"},
      {{{"x-max-length", 1}, {"x-overflow", "reject-publish"}}, "second refused"},
      {{{"x-conflate", true}}, "first conflated"},
      {{{"x-message-deduplication", true}}, "second duplicate"}};
  for (const auto& [arguments, expected] : cases) {
    client.declare_queue("q", arguments);
    client.publish_each("q", {"first", "second"}, {.headers = {{"x-deduplication-header", "same"}}});
    EXPECT_EQ(steps().back(), "drop.q " + expected);
    client.call<QueueDeleteOk>(QueueDelete{.queue = "q"});
  }
}

TEST_F(Traces, AHeldDeadLetterIsTracedWhenItDiesAndWhenItIsTakenButNotAtEachTry) {
  client.declare_queue("q",
                       dead_letters_to("late", {{"x-dead-letter-strategy", "at-least-once"}, {"x-message-ttl", 0}}));
  client.publish("", "q", "m");
  broker.advance(5s);
  client.declare_queue("late");
  broker.advance(1s);
  EXPECT_EQ(steps(), (Strings{"publish. m routed [q]", "dead-letter.q m unroutable [] expired",
                              "dead-letter.q m routed [late] expired"}));
}

TEST_F(Traces, NothingIsTracedWhenItIsOffOrByExplaining) {
  client.declare_exchange("cache", "x-lvc");
  const MessagePtr message = Message::create({"cache", "k", std::string_view("\0\0", 2), {}}, {}, "");
  EXPECT_EQ(explain(*host().find_exchange("cache"), *message).outcome, Explanation::Outcome::kept);
  EXPECT_EQ(host().quota().values.messages, 0U);
  host().set_tracing(false);
  client.publish("cache", "k", "m");
  EXPECT_THAT(steps(), IsEmpty());
}

}  // namespace
}  // namespace leveret::test
