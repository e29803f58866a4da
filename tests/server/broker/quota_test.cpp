#include <fmt/format.h>
#include <random>

#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

class Quotas : public Scenario {
 protected:
  Quotas() : Scenario(tiny_limits()) {
    client.declare_queue("q");
    client.declare_exchange("cache", "x-lvc");
  }

  void set_limit(std::string_view name, std::uint64_t value) {
    broker.import(
        fmt::format(R"({{"parameters": [{{"component": "vhost-limits", "value": {{"{}": {}}}}}]}})", name, value));
  }
  Quota& quota() { return broker.core().find_host("/")->quota(); }
  std::string publish(std::string_view exchange, std::string_view key, const Fields& headers = {},
                      std::string_view body = "12345") {
    broker.advance(RefusalPacer::interval);
    return refusal([&] {
      client.publish(exchange, key, body, {.headers = headers});
      std::ignore = client.message_count("q");
    });
  }

  void take_random_step(std::minstd_rand& random, const std::string& queue, int step) {
    const std::string key = std::to_string(random() % 6);
    const std::string body(random() % 300, 'x');
    const auto delay = static_cast<std::int64_t>(random() % 3 * 20);
    const auto action = random() % 12;
    if (action < 3)
      client.publish("later", key, body,
                     {.headers = {{"x-delay", delay}}, .priority = static_cast<std::uint8_t>(step % 4)});
    if (action == 3 || action == 4)
      client.publish(step % 2 == 0 ? "past" : "cache", key, body, {.headers = step % 5 == 0 ? deletes : Fields()});
    if (action == 5) broker.advance(10ms);
    if (action == 6 && step % 4 == 0) client.call<QueuePurgeOk>(QueuePurge{.queue = queue});
    if (const auto taken = action > 6 ? client.get(queue, false) : std::nullopt) {
      if (action == 7) client.reject(taken->tag);
      if (action == 8) client.requeue(taken->tag);
      if (action > 9) client.ack(taken->tag);
    }
  }

  static constexpr std::uint64_t one_message = 5 + Quota::bytes_per_message;
  const Fields deletes{{"x-lvc-op", "delete"}};
};

TEST_F(Quotas, AFullHostRefusesPublishesUntilSomeAreSettledAndOthersGoOn) {
  broker.import(
      R"({"vhosts": [{"name": "b"}], "permissions": [{"user": "guest", "vhost": "b", "configure": ".*", "write": ".*", "read": ".*"}]})");
  set_limit("max-stored-bytes", 2 * one_message);
  EXPECT_EQ(publish("", "q") + publish("cache", "k"), "");
  broker.crash();
  client.select_confirms();
  EXPECT_EQ(publish("", "q"),
            "channel 406 PRECONDITION_FAILED - cannot publish: max-stored-bytes limit in vhost '/' (210) is reached");

  TestClient neighbour(broker, {.host = "b"});
  neighbour.declare_queue("q");
  neighbour.publish_each("q", numbers(0, 10));
  EXPECT_EQ(neighbour.message_count("q"), 10U);

  const std::uint64_t tag = other.must_get("q", false).tag;
  EXPECT_THAT(publish("cache", "k"), HasSubstr("max-stored-bytes")) << "an unacknowledged message is still stored";
  other.ack(tag);
  EXPECT_EQ(publish("", "q"), "");
  EXPECT_THAT(publish("cache", "k", deletes, "a body for the subscribers"), HasSubstr("max-stored-bytes"));
  EXPECT_THAT(publish("cache", "absent", deletes, ""), HasSubstr("max-stored-bytes"));
  EXPECT_EQ(publish("cache", "k", deletes, ""), "") << "a full host must be able to delete";
  EXPECT_EQ(publish("", "q"), "");
}

TEST_F(Quotas, WhatWasStoredIsConfirmedBeforeTheChannelIsClosed) {
  set_limit("max-stored-bytes", 2 * one_message);
  client.select_confirms();
  broker.hold_disk();
  for (int count = 0; count < 4; ++count) client.publish("", "q", "12345");
  broker.release_disk();
  EXPECT_THAT(refusal([&] { std::ignore = client.message_count("q"); }), HasSubstr("max-stored-bytes"));
  EXPECT_THAT(client.take_notices(), testing::Contains(testing::EndsWith("2")));
  EXPECT_EQ(other.message_count("q"), 2U);
}

TEST_F(Quotas, OnlyTheHistoryThatCanBeReadCounts) {
  client.declare_exchange("past", "x-lvc", true, {{"x-lvc-history", 3}});
  set_limit("max-stored-bytes", 4 * one_message);
  for (int count = 0; count < 50; ++count) ASSERT_EQ(publish("past", "k"), "") << count;
  EXPECT_EQ(quota().stored_bytes(), 3 * one_message);
  broker.crash();
  EXPECT_EQ(quota().stored_bytes(), 3 * one_message);
}

TEST_F(Quotas, AFullHostLosesNoDeadLetterOrDelayedMessage) {
  client.declare_queue("wait", dead_letters_to("q", {{"x-message-ttl", 1000}}));
  client.declare_exchange("later", "x-delayed-message", true, {{"x-delayed-type", "fanout"}});
  client.bind("q", "later", "");
  EXPECT_EQ(publish("", "wait") + publish("later", "", {{"x-delay", 1000}}), "");
  set_limit("max-stored-bytes", 0);
  broker.advance(1s);
  EXPECT_EQ(client.message_count("q"), 2U);
}

TEST_F(Quotas, AtTheKeyLimitOnlyNewKeysAreRefusedByWhateverWay) {
  set_limit("max-cached-keys", 2);
  client.bind_exchange("cache", "amq.fanout", "");
  EXPECT_EQ(publish("cache", "a"), "");
  EXPECT_THAT(publish("cache", "b", {{"CC", Strings{"c"}}}), HasSubstr("max-cached-keys limit in vhost '/' (2)"));
  EXPECT_EQ(publish("cache", "b", {{"CC", Strings{"a", "b"}}}), "");
  broker.fail_over();
  EXPECT_THAT(publish("amq.fanout", "c"), HasSubstr("max-cached-keys"));
  EXPECT_EQ(publish("cache", "a") + publish("", "q") + publish("cache", "absent", deletes), "");
  EXPECT_EQ(publish("cache", "a", deletes), "");
  EXPECT_EQ(publish("cache", "c"), "");
  EXPECT_EQ(quota().values.messages, 2U);
}

TEST_F(Quotas, AHeldDeadLetterCountsAsOneRefusalOrConflict) {
  set_limit("max-cached-keys", 1);
  client.declare_queue(
      "holding",
      {{"x-message-ttl", 0}, {"x-dead-letter-exchange", "cache"}, {"x-dead-letter-strategy", "at-least-once"}});
  client.bind("holding", "amq.fanout", "");
  EXPECT_EQ(publish("cache", "a"), "");
  EXPECT_EQ(publish("amq.fanout", "a", {{"x-lvc-if-revision", 0}}) + publish("amq.fanout", "b"), "");
  broker.advance(5s);
  EXPECT_EQ(broker.core().statistics().limit_refusals[TenantLimits::cached_keys], 1U);
  EXPECT_EQ(broker.core().find_host("/")->find_exchange("cache")->type().update_counts().conflicts, 1U);
}

TEST_F(Quotas, RepeatedRefusalsHoldUpTheRefusedAndNewConnectionsOnly) {
  set_limit("max-stored-bytes", 0);
  other.connect();
  TestClient late(broker);
  const auto is_refused = [&] { return !refusal([&] { client.publish("", "q", "refused"); }).empty(); };
  for (int count = 0; count <= RefusalPacer::free_refusals; ++count) ASSERT_TRUE(is_refused()) << count;
  late.connect();
  for (TestClient* held : {&client, &late}) {
    protocol::Buffer frames;
    write_method(frames, 2, ChannelOpen{});
    write_method(frames, 2, QueueDeclare{.queue = held == &late ? "new" : "refused"});
    held->wire().write(frames.view());
  }
  broker.advance(RefusalPacer::interval - 1ms);
  EXPECT_FALSE(other.has_queue("refused") || other.has_queue("new"));
  broker.advance(1ms);
  EXPECT_TRUE(other.has_queue("refused") && other.has_queue("new"));
}

TEST(RefusalPacer, AFewRefusalsASecondAreFreeAndNoHoldIsLong) {
  RefusalPacer pacer;
  TimePoint now = TimePoint() + 1h;
  for (int count = 0; count < 100; ++count, now += RefusalPacer::interval) {
    pacer.note_refusal(now);
    ASSERT_LE(pacer.next_turn(), now);
  }
  for (int count = 0; count < 100; ++count) pacer.note_refusal(now);
  EXPECT_EQ(pacer.next_turn(), now + RefusalPacer::longest_hold);
}

TEST_F(Quotas, ConnectionsChannelsAndQueuesAreCountedOnlyWhileTheyExist) {
  set_limit("max-connections", 1);
  EXPECT_THAT(refusal([&] { other.connect(); }),
              HasSubstr("530 NOT_ALLOWED - access to vhost '/' refused for user 'guest': connection limit (1)"));
  set_limit("max-queues", 1);
  other.consume("amq.rabbitmq.reply-to", true);
  other.declare_queue("q");
  EXPECT_THAT(refusal([&] { other.declare_queue("r"); }), HasSubstr("queue limit in vhost '/' (1)"));
  client.call<QueueDeleteOk>(QueueDelete{.queue = "q"});
  other.declare_queue("r");

  broker.import(R"({"users": [{"name": "guest", "password": "guest", "limits": {"max-channels": 2}}]})");
  other.use_channel(2);
  EXPECT_THAT(refusal([&] { other.declare_queue("r"); }), HasSubstr("user limit of (2)"));
  other.declare_queue("r");
  client.wire().disconnect();
  other.wire().disconnect();
  const std::shared_ptr<User> guest = broker.core().users().find("guest");
  EXPECT_EQ(guest->connections + guest->channels + quota().connections, 0U);
}

// Recovery counts afresh from what is stored, so it is a check on the running count.
TEST_F(Quotas, TheRunningCountAgreesWithARecountAndEndsAtZero) {
  const std::vector<std::pair<std::string, Fields>> queues{
      {"short", dead_letters_to("q", {{"x-max-length", 3}, {"x-message-ttl", 40}})},
      {"ranked", {{"x-max-priority", 3}}},
      {"newest", {{"x-conflate", true}}},
      {"holding", dead_letters_to("absent", {{"x-dead-letter-strategy", "at-least-once"}, {"x-message-ttl", 10}})},
      {"retrying", {{"x-delayed-retry-type", "all"}, {"x-delayed-retry-min", 30}}}};
  client.declare_exchange("past", "x-lvc", true, {{"x-lvc-history", 3}, {"x-lvc-max-keys", 4}});
  client.declare_exchange("later", "x-delayed-message", true, {{"x-delayed-type", "fanout"}});
  client.declare_queue("log", {{"x-queue-type", "stream"}, {"x-max-length-bytes", 2000}});
  client.bind("log", "later", "");
  for (const auto& [name, arguments] : queues) {
    client.declare_queue(name, arguments);
    client.bind(name, "later", "");
  }

  std::minstd_rand random(1);
  for (int step = 1; step <= 1500; ++step) {
    const std::string& queue = queues[random() % queues.size()].first;
    take_random_step(random, queue, step);
    if (step % 250 != 0) continue;
    client.close_channel();
    broker.advance(2s);
    const std::uint64_t running = quota().stored_bytes();
    broker.restart();
    ASSERT_EQ(quota().stored_bytes(), running) << step;
    ASSERT_GT(running, 0U);
  }
  for (const char* name : {"q", "log", "short", "ranked", "newest", "holding", "retrying"})
    client.call<QueueDeleteOk>(QueueDelete{.queue = name});
  for (const char* name : {"cache", "past", "later"}) client.call<ExchangeDeleteOk>(ExchangeDelete{.exchange = name});
  EXPECT_EQ(quota().stored_bytes(), 0U);
}

TEST_F(Quotas, TheOldestMessagesArrivalIsKnownToTheSecondAndSurvivesARestart) {
  const auto oldest = [&] { return broker.core().find_host("/")->find_queue("q")->backlog().oldest_arrival(); };
  EXPECT_EQ(oldest(), never);
  const TimePoint start = broker.now();
  for (const std::string& body : numbers(0, 3)) {
    client.publish("", "q", body);
    broker.advance(60s);
  }
  const std::uint64_t tag = client.must_get("q", false).tag;
  EXPECT_EQ(oldest(), start);
  client.ack(tag);
  EXPECT_EQ(oldest(), start + 60s);
  broker.restart(1h);
  EXPECT_EQ(oldest(), start + 60s);
}

TEST_F(Quotas, ATransactionThatALimitStopsKeepsTheJobThatItAcknowledged) {
  const auto finish_job = [&](const char* queue, const char* exchange, const char* key) {
    other.call<TxSelectOk>(TxSelect{});
    other.ack(other.must_get(queue, false).tag);
    other.publish(exchange, key, "next");
    const std::string refused = refusal([&] { other.call<TxCommitOk>(TxCommit{}); });
    broker.advance(RefusalPacer::interval);
    return refused;
  };
  client.declare_queue("unique", {{"x-message-deduplication", true}});
  client.publish("", "unique", "job", {.headers = {{"x-deduplication-header", "id"}}});
  client.publish_each("q", {"job", "filler"});
  set_limit("max-cached-keys", 0);
  EXPECT_THAT(finish_job("q", "cache", "result"), HasSubstr("max-cached-keys"));
  set_limit("max-stored-bytes", 1);
  EXPECT_THAT(finish_job("unique", "", "unique"), HasSubstr("max-stored-bytes"));
  EXPECT_EQ(client.drain("q"), (Strings{"job", "filler"}));
  EXPECT_EQ(client.drain("unique"), Strings{"job"});
}

}  // namespace
}  // namespace leveret::test
