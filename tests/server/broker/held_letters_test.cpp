#include <map>
#include <random>

#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

using HeldDeadLetters = Scenario;

Fields holds_letters_for(const std::string& exchange) {
  return {{"x-message-ttl", 0}, {"x-dead-letter-exchange", exchange}, {"x-dead-letter-strategy", "at-least-once"}};
}

// The source is "q", and the target has room for one letter.
void declare_source_and_short_target(TestClient& client, const std::string& target) {
  client.declare_queue(target, {{"x-max-length", 1}, {"x-overflow", "reject-publish"}});
  Fields arguments = holds_letters_for("");
  arguments.emplace_back("x-dead-letter-routing-key", target);
  client.declare_queue("q", arguments);
}

void set_policy(TestBroker& broker, const std::string& definition) {
  broker.import(R"({"policies": [{"name": "p", "pattern": "^q$", "definition": {)" + definition + "}}]}");
}

void reject_new(TestClient& client, const std::string& queue, const std::string& body) {
  client.publish("", queue, body);
  client.reject(client.must_get(queue, false).tag);
}

TEST_F(HeldDeadLetters, HeldOnesAreNotStarvedByThoseThatAreStuck) {
  client.declare_queue("q", holds_letters_for("amq.direct"));
  client.bind("q", "amq.fanout", "");
  Buffer stuck;
  for (int count = 0; count < 5000; ++count) stuck.append(client.publish_frames("amq.fanout", "nowhere", "").view());
  client.send_bytes(stuck.view());
  for (const std::string& body : numbers(0, 3)) client.publish("amq.fanout", "late", body);
  client.declare_queue("late");
  client.bind("late", "amq.direct", "late");
  broker.advance(2s);
  EXPECT_EQ(client.drain("late"), numbers(0, 3));
}

TEST_F(HeldDeadLetters, AHeldOneDoesNotBlockOneThatALaterExchangeRoutesElsewhere) {
  client.declare_exchange("by-key", "fanout");
  client.bind_exchange("amq.direct", "by-key", "");
  client.declare_exchange("by-header", "direct", true, {{"alternate-exchange", "amq.headers"}});
  for (const std::string exchange : {"by-key", "by-header"}) {
    client.declare_queue(exchange, holds_letters_for(exchange));
    client.bind(exchange, "amq.fanout", "");
  }
  client.publish("amq.fanout", "other", "stuck");
  client.publish("amq.fanout", "late", "first");
  client.publish("amq.fanout", "late", "second", {.headers = {{"colour", "red"}}});
  client.declare_queue("keyed");
  client.declare_queue("red");
  client.bind("keyed", "amq.direct", "late");
  client.bind("red", "amq.headers", "", {{"colour", "red"}});
  broker.advance(2s);
  EXPECT_EQ(client.drain("keyed"), (Strings{"first", "second"}));
  EXPECT_EQ(client.drain("red"), Strings{"second"});
}

TEST_F(HeldDeadLetters, HeldOnesWithOneKeyKeepTheirOrder) {
  client.declare_queue("q", holds_letters_for("amq.direct"));
  client.bind("q", "amq.fanout", "");
  Buffer letters;
  for (const std::string& body : numbers(0, 3000)) {
    letters.append(client.publish_frames("amq.fanout", "nowhere", "").view());
    letters.append(client.publish_frames("amq.fanout", "nowhere", "").view());
    if (body.ends_with("99")) letters.append(client.publish_frames("amq.fanout", "late", body).view());
  }
  client.send_bytes(letters.view());
  broker.advance(1s);
  client.declare_queue("late");
  client.bind("late", "amq.direct", "late");
  broker.advance(5s);
  Strings expected = numbers(0, 3000);
  std::erase_if(expected, [](const std::string& body) { return !body.ends_with("99"); });
  EXPECT_EQ(client.drain("late"), expected);
}

TEST_F(HeldDeadLetters, AHeldOneReachesNoDelayOrCacheUntilItsQueueHasRoom) {
  client.declare_queue("q", holds_letters_for("amq.fanout"));
  client.declare_queue("full", {{"x-max-length", 1}, {"x-overflow", "reject-publish"}});
  client.declare_queue("delayed");
  client.declare_queue("probe");
  client.declare_exchange("later", "x-delayed-message", true, {{"x-delayed-type", "fanout"}});
  client.declare_exchange("cache", "x-lvc");
  client.bind("full", "amq.fanout", "");
  client.bind("delayed", "later", "");
  for (const char* exchange : {"later", "cache"}) client.bind_exchange(exchange, "amq.fanout", "");
  client.publish("", "full", "first");
  client.publish("", "q", "letter", {.headers = {{"x-delay", 1}}});
  client.publish("cache", "q", "newer");
  broker.advance(5s);
  client.bind("probe", "cache", "q");
  EXPECT_EQ(client.drain("probe"), Strings{"newer"});

  EXPECT_EQ(client.drain("full"), Strings{"first"});
  broker.advance(5s);
  EXPECT_EQ(client.drain("full"), Strings{"letter"});
  EXPECT_EQ(client.drain("delayed"), Strings{"letter"});
}

TEST_F(HeldDeadLetters, ANewOneDoesNotOvertakeAHeldOneAndWaitsForNoOtherRoute) {
  client.declare_queue("q", holds_letters_for("amq.direct"));
  client.bind("q", "amq.fanout", "");
  for (const char* key : {"full", "open"}) {
    client.declare_queue(key, {{"x-max-length", 1}, {"x-overflow", "reject-publish"}});
    client.bind(key, "amq.direct", key);
  }
  for (const bool restarts : {false, true}) {
    for (const char* body : {"0", "1"}) client.publish("amq.fanout", "full", body);
    if (restarts) broker.crash();
    EXPECT_EQ(client.drain("full"), Strings{"0"});
    client.publish("amq.fanout", "full", "2");
    client.publish("amq.fanout", "open", "other");
    EXPECT_EQ(client.drain("open"), Strings{"other"});
    broker.advance(1s);
    EXPECT_EQ(client.drain("full"), Strings{"1"});
    broker.advance(1s);
    EXPECT_EQ(client.drain("full"), Strings{"2"});
  }
}

TEST_F(HeldDeadLetters, HeldOnesFollowAConsumerOfAShortQueueClosely) {
  declare_source_and_short_target(client, "short");
  client.publish_each("q", numbers(0, 20));
  EXPECT_EQ(client.drain("short"), Strings{"0"});
  broker.advance(1s);
  for (const std::string& body : numbers(1, 20)) {
    EXPECT_EQ(client.drain("short"), Strings{body});
    broker.advance(10ms);
  }
}

TEST_F(HeldDeadLetters, AfterABurstARouteKeepsUpWithNewOnes) {
  client.declare_queue("q", holds_letters_for("amq.direct"));
  client.bind("q", "amq.fanout", "");
  client.declare_queue("short", {{"x-max-length", 2}, {"x-overflow", "reject-publish"}});
  client.bind("short", "amq.direct", "key");
  Buffer burst;
  for (const std::string& body : numbers(0, 5000))
    burst.append(client.publish_frames("amq.fanout", "key", body).view());
  client.send_bytes(burst.view());
  for (int round = 0; round < 50; ++round) {
    ASSERT_EQ(client.drain("short"), numbers(2 * round, 2 * round + 2));
    client.publish("amq.fanout", "key", "new");
  }
}

TEST_F(HeldDeadLetters, HeldOnesGoFasterThanAPublisherAddsToThem) {
  client.declare_queue("q", holds_letters_for("late"));
  const auto send = [&](int from, int to) {
    Buffer frames;
    for (const std::string& body : numbers(from, to)) frames.append(client.publish_frames("", "q", body).view());
    client.send_bytes(frames.view());
  };
  send(0, 5000);
  client.declare_queue("out");
  client.declare_exchange("late", "direct");
  client.bind("out", "late", "q");
  broker.step_by_hand();
  send(5000, 40'000);
  while (client.wire().unsent_bytes() > 0) broker.run_turn();
  EXPECT_GT(broker.core().find_host("/")->find_queue("out")->ready_count(), 35'000U);
  broker.step_by_hand(false);
  EXPECT_EQ(client.drain("out"), numbers(0, 40'000));
}

TEST_F(HeldDeadLetters, ARouteWhoseHeldOnesHaveGoneWaitsForNoOther) {
  client.declare_queue("q", holds_letters_for("amq.direct"));
  client.bind("q", "amq.fanout", "");
  client.publish("amq.fanout", "late", "held");
  Buffer stuck;
  for (int count = 0; count < 20'000; ++count) stuck.append(client.publish_frames("amq.fanout", "nowhere", "").view());
  client.send_bytes(stuck.view());
  client.declare_queue("late");
  client.bind("late", "amq.direct", "late");
  broker.advance(1s);
  client.publish("amq.fanout", "late", "new");
  EXPECT_EQ(client.drain("late"), (Strings{"held", "new"}));
  broker.crash();
  client.publish("amq.fanout", "late", "after a restart");
  EXPECT_EQ(client.drain("late"), Strings{"after a restart"});
}

TEST_F(HeldDeadLetters, OneThatACacheHasAppliedIsNotOfferedAgain) {
  client.declare_queue("q", holds_letters_for("amq.fanout"));
  for (const char* cache : {"counter", "text"}) {
    client.declare_exchange(cache, "x-lvc");
    client.bind_exchange(cache, "amq.fanout", "");
  }
  client.publish("text", "q", "not a number");
  client.declare_queue("subscriber");
  client.bind("subscriber", "counter", "q");
  client.publish("", "q", "1", {.headers = {{"x-lvc-op", "increment"}}});
  broker.advance(5s);
  client.bind("subscriber", "counter", "q", {{"x-lvc-snapshot", "only"}});
  EXPECT_EQ(client.drain("subscriber"), (Strings{"1", "1"}));
}

TEST_F(HeldDeadLetters, APatchWhoseDocumentDoesNotFitWaitsForRoom) {
  client.declare_queue("q", holds_letters_for("cache"));
  client.declare_exchange("cache", "x-lvc", true, {{"x-lvc-skip-unchanged", true}});
  client.publish("cache", "q", R"({"first":1})");
  client.declare_queue("whole",
                       {{"x-whole-values", true}, {"x-max-length-bytes", 20}, {"x-overflow", "reject-publish"}});
  client.bind("whole", "cache", "q");
  client.publish("", "q", R"({"b":2})", {.headers = {{"x-lvc-op", "merge"}}});
  broker.advance(5s);
  EXPECT_EQ(client.drain("whole"), (Strings{R"({"first":1})", R"({"first":1,"b":2})"}));
}

TEST_F(HeldDeadLetters, OneInACycleDoesNotBlockTheRetriesBehindIt) {
  client.declare_queue("work", dead_letters_to("wait"));
  client.declare_queue("wait",
                       dead_letters_to("work", {{"x-message-ttl", 100}, {"x-dead-letter-strategy", "at-least-once"}}));
  client.publish("", "work", "stale", {.expiration = "10"});
  broker.advance(1s);
  for (const bool restarts : {false, true}) {
    if (restarts) broker.crash();
    reject_new(client, "work", "job");
    broker.advance(1s);
    EXPECT_EQ(client.drain("work"), Strings{"job"});
  }
  EXPECT_EQ(client.call<QueuePurgeOk>(QueuePurge{0, "wait"}).message_count, 1U);
}

TEST_F(HeldDeadLetters, OneThatACacheRefusesIsPassedOnlyIfItCannotOverwriteANewerValue) {
  client.declare_exchange("cache", "x-lvc", true, {{"x-lvc-revisions", true}});
  client.declare_queue("subscriber");
  client.bind("subscriber", "cache", "q");
  client.declare_queue("q", holds_letters_for("cache"));
  client.publish("", "q", "first");
  client.publish("", "q", "conflict", {.headers = {{"x-lvc-if-revision", 0}}});
  client.publish("", "q", "not a number");
  client.publish("", "q", "1", {.headers = {{"x-lvc-op", "increment"}}});
  client.publish("", "q", "10");
  broker.advance(2s);
  EXPECT_EQ(client.drain("subscriber"), (Strings{"first", "not a number"}));
  client.publish("cache", "q", "0");
  broker.advance(2s);
  EXPECT_EQ(client.drain("subscriber"), (Strings{"0", "1", "10"}));
  EXPECT_EQ(client.call<QueuePurgeOk>(QueuePurge{0, "q"}).message_count, 1U);
}

TEST_F(HeldDeadLetters, ACachesRefusalIsAnsweredOnceAndStillBlocksTheKey) {
  client.declare_exchange("cache", "x-lvc", true);
  client.declare_queue("answers");
  client.declare_queue("subscriber");
  client.bind("subscriber", "cache", "q");
  client.declare_queue("q", holds_letters_for("cache"));
  client.publish("", "q", "not a number");
  client.publish("", "q", "1", {.headers = {{"x-lvc-op", "increment"}, {"x-lvc-reply", true}}, .reply_to = "answers"});
  client.publish("", "q", "10");
  broker.advance(5s);
  EXPECT_EQ(client.drain("answers").size(), 1U);
  EXPECT_EQ(client.drain("subscriber"), Strings{"not a number"});
  client.publish("cache", "q", "5");
  broker.advance(2s);
  EXPECT_EQ(client.drain("answers"), Strings{"6"});
  EXPECT_EQ(client.drain("subscriber"), (Strings{"5", "6", "10"}));
}

TEST_F(HeldDeadLetters, AFullRetryLoopKeepsMovingAndRefusesPublishers) {
  const Fields bounded{
      {"x-max-length", 3}, {"x-overflow", "reject-publish"}, {"x-dead-letter-strategy", "at-least-once"}};
  Fields waits = bounded;
  waits.emplace_back("x-message-ttl", 500);
  client.declare_queue("work", dead_letters_to("wait", bounded));
  client.declare_queue("wait", dead_letters_to("work", waits));
  for (const std::string& body : numbers(0, 6)) reject_new(client, "work", body);
  client.publish("", "work", "refused");
  Strings returned;
  for (int round = 0; round < 5; ++round) {
    broker.advance(2s);
    std::ranges::copy(client.drain("work"), std::back_inserter(returned));
  }
  EXPECT_EQ(returned, numbers(0, 6));
}

TEST_F(HeldDeadLetters, AQueueThatIsFullOfItsOwnTakesThemBack) {
  client.declare_queue("q", dead_letters_to("q", {{"x-max-length", 1},
                                                  {"x-overflow", "reject-publish"},
                                                  {"x-dead-letter-strategy", "at-least-once"}}));
  client.publish("", "q", "first");
  const Received first = other.must_get("q", false);
  client.publish("", "q", "second");
  other.reject(first.tag);
  EXPECT_EQ(client.drain("q"), Strings{"second"});
  broker.advance(2s);
  EXPECT_EQ(client.drain("q"), Strings{"first"});
}

TEST_F(HeldDeadLetters, InAChainTheyFillEachQueueBackToThePublisher) {
  const Fields bounded{{"x-max-length", 2},
                       {"x-overflow", "reject-publish"},
                       {"x-message-ttl", 10},
                       {"x-dead-letter-strategy", "at-least-once"}};
  client.declare_queue("first", dead_letters_to("second", bounded));
  client.declare_queue("second", dead_letters_to("absent", bounded));
  for (const std::string& body : numbers(0, 10)) {
    client.publish("", "first", body);
    broker.advance(1s);
  }
  for (const char* name : {"first", "second"})
    EXPECT_EQ(client.call<QueuePurgeOk>(QueuePurge{0, name}).message_count, 2U) << name;
}

TEST_F(HeldDeadLetters, OneIsNotCopiedAgainAndAgainOnceAPolicyHasEndedTheStrategy) {
  client.declare_queue("q", {{"x-message-ttl", 0}, {"x-dead-letter-exchange", "amq.fanout"}});
  set_policy(broker, R"("dead-letter-strategy": "at-least-once")");
  client.declare_queue("audit");
  client.declare_queue("full", {{"x-max-length", 1}, {"x-overflow", "reject-publish"}});
  for (const char* name : {"audit", "full"}) client.bind(name, "amq.fanout", "");
  client.publish("", "full", "first");
  client.publish("", "q", "letter");
  set_policy(broker, R"("dead-letter-strategy": "at-most-once")");
  broker.advance(5s);
  EXPECT_EQ(client.drain("full"), Strings{"first"});
  broker.advance(5s);
  EXPECT_EQ(client.drain("full"), Strings{"letter"});
  EXPECT_EQ(client.drain("audit"), Strings{"letter"});
}

TEST_F(HeldDeadLetters, TheyStayWhileTheirTargetIsBeingDeleted) {
  declare_source_and_short_target(client, "target");
  client.publish_each("q", numbers(0, 3));
  // A long deletion is at this stage for many turns: it has begun, and has made room.
  Queue& target = *broker.core().find_host("/")->find_queue("target");
  EXPECT_EQ(client.drain("target"), Strings{"0"});
  target.mark_being_removed();
  broker.advance(2s);
  EXPECT_EQ(target.ready_count(), 0U);
  EXPECT_EQ(client.call<QueuePurgeOk>(QueuePurge{0, "q"}).message_count, 2U);
}

TEST_F(HeldDeadLetters, HeadersDoNotLetOneOvertakeWhereNoExchangeRoutesByThem) {
  for (const std::string type : {"x-lvc", "x-consistent-hash", "x-delayed-message"}) {
    client.declare_exchange(type, type, true,
                            type == "x-delayed-message" ? Fields{{"x-delayed-type", "direct"}} : Fields{});
    Fields arguments = holds_letters_for(type);
    arguments.emplace_back("x-dead-letter-routing-key", "1");
    client.declare_queue(type, arguments);
    const std::string full = "full." + type;
    client.declare_queue(full, {{"x-max-length", 1}, {"x-overflow", "reject-publish"}});
    client.bind(full, type, "1");
    client.publish("", full, "filler");
    client.publish("", type, "old", {.headers = {{"trace", 1}}});
    broker.advance(5s);
    EXPECT_EQ(client.drain(full), Strings{"filler"});
    client.publish("", type, "new", {.headers = {{"trace", 2}}});
    for (const char* body : {"old", "new"}) {
      broker.advance(2s);
      EXPECT_EQ(client.drain(full), Strings{body}) << type;
    }
  }
}

TEST_F(HeldDeadLetters, ANewOneDoesNotOvertakeJustAfterAPolicyHasChangedTheTarget) {
  client.declare_queue("q", holds_letters_for("amq.direct"));
  client.declare_queue("out");
  client.bind("out", "amq.direct", "q");
  set_policy(broker, R"("dead-letter-routing-key": "mistyped")");
  client.publish("", "q", "old");
  broker.advance(5s);
  set_policy(broker, R"("max-length": 100)");
  client.publish("", "q", "new");
  broker.advance(2s);
  EXPECT_EQ(client.drain("out"), (Strings{"old", "new"}));
}

TEST_F(HeldDeadLetters, AQueueThatHoldsOneIsNotEmpty) {
  client.declare_queue("q", holds_letters_for("absent"));
  client.publish("", "q", "held");
  EXPECT_THAT(refusal([&] { other.call<QueueDeleteOk>(QueueDelete{.queue = "q", .if_empty = true}); }),
              HasSubstr("not empty"));
  EXPECT_EQ(client.call<QueueDeleteOk>(QueueDelete{.queue = "q"}).message_count, 1U);
}

TEST_F(HeldDeadLetters, EachKeysComeOnceAndInOrderWhateverHappensToTheirTargets) {
  const Strings keys{"a", "b", "c"};
  client.declare_queue("q", holds_letters_for("amq.direct"));
  client.bind("q", "amq.fanout", "");
  for (const std::string& key : keys)
    client.declare_queue(key, {{"x-max-length", 700}, {"x-overflow", "reject-publish"}});
  std::map<std::string, int> sent;
  std::map<std::string, int> received;
  const auto drain = [&](const std::string& key) {
    for (const std::string& body : client.drain(key)) ASSERT_EQ(body, std::to_string(received[key]++)) << key;
  };
  std::mt19937 random(1);
  for (int step = 0; step < 300 && !HasFailure(); ++step) {
    const std::string& key = keys[random() % keys.size()];
    switch (random() % 8) {
      case 0: client.bind(key, "amq.direct", key); break;
      case 1: client.call<QueueUnbindOk>(QueueUnbind{0, key, "amq.direct", key}); break;
      case 2: drain(key); break;
      case 3: broker.advance(Milliseconds(random() % 1200)); break;
      case 4:
        if (random() % 4 == 0) broker.crash();
        break;
      default: {
        Buffer frames;
        for (auto left = random() % 8 == 0 ? random() % 3000 : random() % 5; left > 0; --left)
          frames.append(client.publish_frames("amq.fanout", key, std::to_string(sent[key]++)).view());
        client.send_bytes(frames.view());
      }
    }
  }
  for (const std::string& key : keys) client.bind(key, "amq.direct", key);
  for (int round = 0; round < 100 && !HasFailure(); ++round) {
    for (const std::string& key : keys) drain(key);
    broker.advance(1s);
  }
  EXPECT_EQ(received, sent);
  EXPECT_EQ(disk.data_bytes(), 0U);
}

}  // namespace
}  // namespace leveret::test
