#include "protocol/whole_publish.h"
#include "server/message/annotations.h"
#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

class DeadLetters : public Scenario {
 protected:
  std::uint64_t dropped() { return broker.core().statistics().losses.of(DropReason::dead_letter_not_taken); }
};

TEST_F(DeadLetters, HeadersAreAsRabbitMqWritesThem) {
  client.declare_queue("dead");
  client.declare_queue("q", dead_letters_to("dead"));
  client.bind("q", "amq.direct", "k");
  client.publish("amq.direct", "k", "a", {.expiration = "1000", .headers = {{"own", 1}, {"CC", Strings{"cc"}}}});
  broker.advance(1s);
  const Received dead = client.must_get("dead");
  EXPECT_EQ(
      show(dead.headers()),
      "{own: 1, CC: [cc], x-death: [{count: 1, reason: expired, queue: q, time: @1800000001, exchange: amq.direct, "
      "routing-keys: [k, cc], original-expiration: 1000}], x-first-death-exchange: amq.direct, "
      "x-first-death-queue: q, x-first-death-reason: expired, x-last-death-exchange: amq.direct, "
      "x-last-death-queue: q, x-last-death-reason: expired}");
  EXPECT_FALSE(Properties::of(dead.properties).has(Property::expiration));
  EXPECT_EQ(dead.exchange, "");
  EXPECT_EQ(dead.routing_key, "dead");
}

TEST_F(DeadLetters, NoneTakesAnythingFromTheOneBefore) {
  struct Case {
    std::string queue = "q";
    std::string key = "k";
    PublishOptions options{};
    DeathReason reason = DeathReason::expired;
    Milliseconds later{};
    std::optional<std::string> new_key = "dead";
    const char* died_in = "earlier";
  };
  const auto rewritten = [&](DeadLetterWriter& writer, const Case& each) {
    const Buffer frames = client.publish_frames("x", each.key, "body", each.options);
    const auto annotations = Table::build([&](FieldWriter& out) {
      out.name(annotation::cc).array([&] { out.text("cc"); });
      out.name(annotation::died_in).array([&] { out.text(each.died_in); });
    });
    const std::string_view properties =
        WholePublish::parse(frames.view(), 1, frames.size()).value_or(WholePublish()).properties;
    const MessagePtr message = Message::create({"x", each.key, properties, annotations.view()}, {}, "body");
    return std::string(
        writer.rewrite(*message, {each.queue, each.reason, broker.now() + each.later}, {"", each.new_key})->image());
  };
  for (const Case& differing : std::vector<Case>{{.queue = "r"},
                                                 {.key = "l"},
                                                 {.options = {.expiration = "5"}},
                                                 {.options = {.headers = {{"own", 1}}}},
                                                 {.options = {.priority = 3}},
                                                 {.reason = DeathReason::maxlen},
                                                 {.later = 1s},
                                                 {.new_key = std::nullopt},
                                                 {.died_in = "other"}}) {
    DeadLetterWriter used;
    DeadLetterWriter fresh;
    const std::string before = rewritten(used, {});
    const std::string expected = rewritten(fresh, differing);
    EXPECT_NE(expected, before);
    EXPECT_EQ(rewritten(used, differing), expected);
    EXPECT_EQ(rewritten(used, differing), expected);
  }
}

TEST_F(DeadLetters, ARetryLoopCountsItsRounds) {
  client.declare_queue("work", dead_letters_to("wait"));
  client.declare_queue("wait", dead_letters_to("work", {{"x-message-ttl", 100}}));
  client.publish("", "work", "job");
  for (int round = 0; round < 3; ++round) {
    client.reject(client.must_get("work", false).tag);
    broker.advance(100ms);
  }
  const Received job = client.must_get("work");
  EXPECT_THAT(job.header("x-death"), testing::MatchesRegex("..count: 3, reason: expired, queue: wait.*"
                                                           "count: 3, reason: rejected, queue: work[^{]*"));
  EXPECT_EQ(job.header("x-first-death-queue"), "work");
  EXPECT_FALSE(job.redelivered);
}

TEST_F(DeadLetters, ACycleWithoutARejectionIsDroppedAlsoAcrossARestart) {
  client.declare_queue("a", dead_letters_to("b", {{"x-message-ttl", 10}}));
  client.declare_queue("b", dead_letters_to("a", {{"x-message-ttl", 10}}));
  client.publish("", "a", "m");
  broker.advance(10ms);
  broker.restart();
  broker.advance(10ms);
  EXPECT_EQ(client.message_count("a") + client.message_count("b"), 0U);
  EXPECT_EQ(dropped(), 1U);
}

TEST_F(DeadLetters, HistoryThatAClientSendsIsCountedOnButIsNoCycle) {
  client.declare_queue("work");
  client.declare_queue("wait", dead_letters_to("work", {{"x-message-ttl", 0}}));
  client.publish("", "wait", "job");
  Buffer again;
  write_method(again, 1, BasicPublish{0, "", "wait"});
  write_content_header(again, 1, 0, client.must_get("work").properties);
  client.send_bytes(again.view());
  EXPECT_THAT(client.must_get("work").header("x-death"), StartsWith("[{count: 2,"));
}

TEST_F(DeadLetters, AnXDeathOfAnyShapeIsTolerated) {
  client.declare_queue("dead");
  client.declare_queue("q", dead_letters_to("dead", {{"x-message-ttl", 0}}));
  for (const auto& header : Fields{{"x-death", 5}, {"x-death", Strings{"odd"}}}) {
    client.publish("", "q", "a", {.headers = {header}});
    EXPECT_THAT(client.must_get("dead").header("x-death"), StartsWith("[{count: 1,"));
  }
}

TEST_F(DeadLetters, WithoutAKeyOfItsOwnTheQueueKeepsAllTheMessagesKeys) {
  client.declare_queue("q", {{"x-dead-letter-exchange", "amq.direct"}, {"x-message-ttl", 0}});
  client.declare_queue("dead");
  client.bind("dead", "amq.direct", "hidden");
  client.publish("", "q", "a", {.headers = {{"BCC", Strings{"hidden"}}}});
  EXPECT_THAT(show(client.must_get("dead").headers()), testing::Not(HasSubstr("hidden")));
}

TEST_F(DeadLetters, OneWithNowhereToGoIsDroppedAndCounted) {
  client.declare_queue("q", {{"x-dead-letter-exchange", "missing"}, {"x-message-ttl", 0}});
  client.publish("", "q", "a");
  EXPECT_EQ(dropped(), 1U);
}

TEST_F(DeadLetters, AMoveIsInExactlyOnePlaceWhicheverCommitACrashFollows) {
  client.declare_queue("dead");
  client.declare_queue("q", dead_letters_to("dead"));
  for (int finished = 0; finished <= 2; ++finished) {
    client.publish_each("q", {"a", "b"});
    broker.hold_disk();
    client.reject(client.must_get("q", false).tag);
    client.reject(client.must_get("q", false).tag);
    for (int commit = 0; commit < finished; ++commit) broker.finish_one_commit();
    broker.crash();
    Strings found = client.drain("dead");
    EXPECT_EQ(std::ssize(found), finished);
    std::ranges::copy(client.drain("q"), std::back_inserter(found));
    EXPECT_EQ(found, (Strings{"a", "b"}));
  }
}

TEST_F(DeadLetters, ARejectionMakesRoomBeforeItsDeadLetterComesBack) {
  for (const bool global : {false, true}) {
    const std::string queue = global ? "shared" : "own";
    client.declare_queue(queue, dead_letters_to(queue, {{"x-message-ttl", 0}}));
    client.set_prefetch(1, global);
    client.consume(queue);
    client.publish("", queue, "again");
    client.reject(client.take_deliveries().at(0).tag);
    EXPECT_EQ(client.take_bodies(), Strings{"again"});
    client.close_channel();
  }
}

TEST_F(DeadLetters, QueuesThatFeedEachOtherMakeABoundedNumberOfLetters) {
  const auto letters_from = [&](int queue_count) {
    const std::string name = "loop" + std::to_string(queue_count);
    client.declare_exchange(name, "fanout");
    client.declare_queue(name);
    client.bind(name, name, "");
    for (const std::string& number : numbers(0, queue_count)) {
      client.declare_queue(name + number, {{"x-message-ttl", 0}, {"x-dead-letter-exchange", name}});
      client.bind(name + number, name, "");
    }
    client.publish(name, "", "");
    return client.message_count(name) - 1;
  };
  EXPECT_EQ(letters_from(4), 4U + 4 * 3 + 4 * 3 * 2 + 4 * 3 * 2 * 1);
  EXPECT_EQ(dropped(), 0U);
  EXPECT_EQ(letters_from(9), 9U + 9 * 8 + 9 * 8 * 7);
  EXPECT_EQ(dropped(), 9U * 8 * 7);
}

TEST_F(DeadLetters, AWideFanoutWithNoCycleGetsEveryCopy) {
  client.declare_queue("dead");
  client.declare_queue("q", {{"x-message-ttl", 0}, {"x-dead-letter-exchange", "amq.fanout"}});
  for (const std::string& name : numbers(0, 150)) {
    client.declare_queue(name, dead_letters_to("dead", {{"x-message-ttl", 0}}));
    client.bind(name, "amq.fanout", "");
  }
  client.publish("", "q", "");
  EXPECT_EQ(client.message_count("dead"), 150U);
}

TEST_F(DeadLetters, OneQueueThatLoopsCostsItsNeighboursNoCopy) {
  client.declare_queue("dead");
  client.declare_queue("q", {{"x-message-ttl", 0}, {"x-dead-letter-exchange", "amq.fanout"}});
  client.bind("q", "amq.fanout", "");
  for (const std::string& name : numbers(0, 150)) {
    client.declare_queue(name, dead_letters_to("dead"));
    client.bind(name, "amq.fanout", "");
  }
  client.publish("", "q", "");
  EXPECT_EQ(client.message_count("149"), 1U);
  EXPECT_EQ(dropped(), 0U);
}

TEST_F(DeadLetters, QueuesThatLoopByDifferentKeysMakeABoundedNumberOfLetters) {
  client.declare_queue("all");
  client.bind("all", "amq.fanout", "");
  for (const std::string& name : numbers(0, 12)) {
    client.declare_queue(
        name, {{"x-message-ttl", 0}, {"x-dead-letter-exchange", "amq.fanout"}, {"x-dead-letter-routing-key", name}});
    client.bind(name, "amq.fanout", "");
  }
  client.publish("amq.fanout", "", "");
  EXPECT_EQ(client.message_count("all"), 1U + 12 + 12 * 11);
}

}  // namespace
}  // namespace leveret::test
