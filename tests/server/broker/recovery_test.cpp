#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

using Recovers = Scenario;

TEST_F(Recovers, OnlyWhatIsDurableComesBack) {
  client.declare_exchange("kept", "topic");
  client.declare_exchange("lost", "topic", false);
  client.declare_queue("q", {{"x-max-length", 9}});
  client.declare_queue("lost", {}, false);
  client.call<QueueDeclareOk>(QueueDeclare{.queue = "exclusive", .durable = true, .exclusive = true});
  client.bind("q", "kept", "a.*");
  client.bind("q", "lost", "#");
  client.bind_exchange("kept", "amq.fanout", "");
  client.publish("", "q", "transient", {.persistent = false});
  client.publish("", "q", "persistent");
  broker.crash();

  EXPECT_FALSE(client.has_exchange("lost"));
  EXPECT_FALSE(client.has_queue("lost"));
  EXPECT_FALSE(client.has_queue("exclusive"));
  client.declare_queue("q", {{"x-max-length", 9}});
  client.publish("amq.fanout", "a.b", "routed");
  EXPECT_EQ(client.drain("q"), (Strings{"persistent", "routed"}));
}

TEST_F(Recovers, WhatWasRemovedStaysRemoved) {
  for (const char* name : {"deleted", "purged"}) {
    client.declare_queue(name);
    client.bind(name, "amq.fanout", "");
  }
  client.publish("amq.fanout", "", "a");
  client.call<QueueDeleteOk>(QueueDelete{.queue = "deleted"});
  client.call<QueuePurgeOk>(QueuePurge{.queue = "purged"});
  client.call<QueueUnbindOk>(QueueUnbind{0, "purged", "amq.fanout", ""});
  broker.crash();
  client.publish("amq.fanout", "", "b");
  EXPECT_FALSE(client.has_queue("deleted"));
  EXPECT_EQ(client.message_count("purged"), 0U);
  EXPECT_EQ(disk.data_bytes(), 0U);
}

TEST_F(Recovers, AfterACleanStopRedeliveredIsExactAndAfterACrashItIsCautious) {
  client.declare_queue("q");
  client.publish_each("q", {"acknowledged", "held", "unseen", "unseen until the crash"});
  client.ack(client.must_get("q", false).tag);
  client.must_get("q", false);
  broker.restart();
  EXPECT_TRUE(client.must_get("q").redelivered);
  EXPECT_FALSE(client.must_get("q").redelivered);
  broker.crash();
  EXPECT_TRUE(client.must_get("q").redelivered);
  EXPECT_FALSE(client.get("q"));
}

TEST_F(Recovers, StoppingDoesNotDeleteAnAutoDeleteQueue) {
  client.call<QueueDeclareOk>(QueueDeclare{.queue = "q", .durable = true, .auto_delete = true});
  client.consume("q");
  client.publish("", "q", "a");
  broker.restart();
  EXPECT_EQ(client.drain("q"), Strings{"a"});
}

TEST_F(Recovers, ALargeMessageIsStoredOnceForAllItsQueues) {
  const std::string body(1'000'000, 'x');
  for (const std::string& name : numbers(0, 3)) {
    client.declare_queue(name);
    client.bind(name, "amq.fanout", "");
  }
  client.publish("amq.fanout", "", body);
  EXPECT_LT(disk.data_bytes(), body.size() + 1000);
  for (const std::string& name : numbers(0, 3)) {
    broker.crash();
    EXPECT_TRUE(client.drain(name) == Strings{body});
  }
  EXPECT_EQ(disk.data_bytes(), 0U);
}

TEST_F(Recovers, StoppingDoesNotDeleteAnAutoDeleteExchangeThroughAnExclusiveQueue) {
  client.call<ExchangeDeclareOk>(
      ExchangeDeclare{.exchange = "x", .type = "x-lvc", .durable = true, .auto_delete = true});
  client.call<QueueDeclareOk>(QueueDeclare{.queue = "q", .exclusive = true});
  client.bind("q", "x", "k");
  broker.restart();
  EXPECT_TRUE(client.has_exchange("x"));
}

TEST_F(Recovers, AHugeMessageThatIsStoredAgainIsStillFreed) {
  client.declare_queue("q");
  client.declare_exchange("cache", "x-lvc");
  client.publish("cache", "k", std::string(1U << 20U, 'x'));
  LargeMessages& large = broker.core().paging().large_messages;
  {
    const MessagePtr message = Message::create({}, {}, std::string(1U << 20U, 'y'));
    for (int round = 0; round < 2; ++round) {
      storage::Id blob = large.store(*message).blob;
      large.release(blob);
    }
  }
  client.publish("cache", "k", "small");
  client.publish("", "q", "another commit");
  EXPECT_EQ(large.count_in_memory(), 0U);
}

TEST_F(Recovers, QueuesThatReadBackOneHugeMessageShareIt) {
  client.declare_queue("a");
  client.declare_queue("b");
  client.publish("", "a", std::string(2'000'000, 'x'), {.headers = {{"CC", Strings{"b"}}}});
  broker.crash();
  const VirtualHost& host = *broker.core().find_host("/");
  const MessagePtr first = host.find_queue("a")->get().value_or(Delivery()).message;
  const MessagePtr second = host.find_queue("b")->get().value_or(Delivery()).message;
  ASSERT_TRUE(first && second);
  EXPECT_EQ(static_cast<const void*>(first->body().data()), static_cast<const void*>(second->body().data()));
}

}  // namespace
}  // namespace leveret::test
