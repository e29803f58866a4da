#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

class LongOperations : public Scenario {
 protected:
  LongOperations() : Scenario(tiny_limits()) { client.declare_queue("q"); }

  VirtualHost& host() { return *broker.core().find_host("/"); }
  std::uint64_t ready(std::string_view queue = "q") { return host().find_queue(queue)->ready_count(); }
  void take_all(const Strings& bodies) {
    client.publish_each("q", bodies);
    client.consume("q");
    ASSERT_EQ(client.take_bodies(), bodies);
    client.call<BasicCancelOk>(BasicCancel{"q"});
  }
  void run_one_turn_of(const auto& method) {
    broker.step_by_hand();
    client.send(method);
    broker.run_turn();
  }
  void begin_transaction() {
    client.declare_queue("next");
    take_all(numbers(0, 100));
    client.call<TxSelectOk>(TxSelect{});
    client.publish_each("next", numbers(0, 200));
    client.ack(100, true);
    run_one_turn_of(TxCommit{});
    ASSERT_GT(ready("next"), 0U);
    ASSERT_LT(ready("next"), 200U);
  }
  void bind_many(std::string_view exchange) {
    for (const std::string& key : numbers(0, 200)) client.bind("q", exchange, key);
  }
};

TEST_F(LongOperations, ARequeueTakesTurnsAndDeliversNothingUntilAllAreBack) {
  take_all(numbers(0, 200));
  other.consume("q", true);
  run_one_turn_of(BasicRecover{true});
  EXPECT_GT(ready(), 0U);
  EXPECT_LT(ready(), 200U);
  EXPECT_THAT(other.take_bodies(), IsEmpty());
  EXPECT_FALSE(client.has_reply());
  broker.step_by_hand(false);
  client.take_reply<BasicRecoverOk>();
  EXPECT_EQ(other.take_bodies(), numbers(0, 200));
}

TEST_F(LongOperations, ARequeueOfSomeLeavesTheRestOutstanding) {
  take_all(numbers(0, 200));
  client.requeue(30, true);
  client.requeue(180, true);
  client.ack(200, true);
  EXPECT_EQ(client.drain("q"), numbers(0, 180));
}

TEST_F(LongOperations, ARequeueOutlivesItsVirtualHost) {
  take_all(numbers(0, 2000));
  broker.step_by_hand();
  client.wire().disconnect();
  broker.core().remove_host(host());
  broker.step_by_hand(false);
  EXPECT_EQ(broker.core().find_host("/"), nullptr);
  EXPECT_EQ(disk.data_bytes(), 0U);
}

TEST_F(LongOperations, ARequeueOutlivesItsConnection) {
  take_all(numbers(0, 200));
  broker.step_by_hand();
  client.wire().disconnect();
  EXPECT_LT(ready(), 200U);
  broker.step_by_hand(false);
  EXPECT_EQ(other.drain("q"), numbers(0, 200));
}

TEST_F(LongOperations, AChannelsCloseIsAnsweredWhenAllItsMessagesAreBack) {
  take_all(numbers(0, 200));
  run_one_turn_of(ChannelClose{});
  while (!client.has_reply()) ASSERT_TRUE(broker.run_turn());
  client.take_reply<ChannelCloseOk>();
  EXPECT_EQ(ready(), 200U);
}

TEST_F(LongOperations, AConnectionsCloseIsAnsweredWhenAllItsMessagesAreBack) {
  take_all(numbers(0, 200));
  Buffer close;
  write_method(close, 0, ConnectionClose{});
  broker.step_by_hand();
  client.send_bytes(close.view());
  while (!client.wire().has_ended()) ASSERT_TRUE(broker.run_turn());
  EXPECT_EQ(ready(), 200U);
}

TEST_F(LongOperations, ARequeueSuspendsTheQueuesThatItHasYetToReach) {
  client.declare_queue("second");
  take_all(numbers(0, 200));
  client.publish_each("second", {"old", "new"});
  client.must_get("second", false);
  other.declare_queue("second");
  run_one_turn_of(BasicRecover{true});
  other.send(BasicConsume{.queue = "second", .no_ack = true, .no_wait = true});
  broker.step_by_hand(false);
  EXPECT_EQ(other.take_bodies(), (Strings{"old", "new"}));
}

TEST_F(LongOperations, ARequeueEndsWhileTheDiskIsFarBehind) {
  take_all(numbers(0, 200));
  other.declare_queue("large");
  other.consume("q", true);
  broker.hold_disk();
  other.publish("", "large", "holds the disk");
  other.publish("", "large", std::string(4 * Limits().full_commit_bytes, 'x'));
  ASSERT_FALSE(broker.core().gate().admits_jobs());
  client.call<BasicRecoverOk>(BasicRecover{true});
  EXPECT_EQ(other.take_bodies(), numbers(0, 200));
}

TEST_F(LongOperations, AQueueThatIsBeingDeletedTakesNoConsumer) {
  bind_many("amq.direct");
  other.declare_queue("q");
  run_one_turn_of(QueueDelete{.queue = "q"});
  other.send(BasicConsume{.queue = "q"});
  broker.step_by_hand(false);
  EXPECT_THAT(refusal([&] { other.take_reply<BasicConsumeOk>(); }), HasSubstr("404"));
}

TEST_F(LongOperations, AStopFinishesARequeue) {
  take_all(numbers(0, 200));
  run_one_turn_of(BasicNack{200, true, true});
  broker.restart();
  client.consume("q", true);
  const std::vector<Received> deliveries = client.take_deliveries();
  EXPECT_EQ(std::ranges::count(deliveries, true, &Received::redelivered), 200);
}

TEST_F(LongOperations, ACrashInATransactionsCommitUndoesAllOfIt) {
  begin_transaction();
  for (int turn = 0; turn < 3; ++turn) broker.run_turn();
  broker.crash();
  EXPECT_EQ(client.drain("q"), numbers(0, 100));
  EXPECT_THAT(client.drain("next"), IsEmpty());
}

TEST_F(LongOperations, ATransactionsCommitOutlivesItsConnection) {
  begin_transaction();
  client.wire().disconnect();
  broker.step_by_hand(false);
  broker.crash();
  EXPECT_THAT(client.drain("q"), IsEmpty());
  EXPECT_EQ(client.drain("next"), numbers(0, 200));
}

TEST_F(LongOperations, ALongTransactionStillReportsAFullQueue) {
  client.declare_queue("short", {{"x-max-length", 150}, {"x-overflow", "reject-publish"}});
  client.call<TxSelectOk>(TxSelect{});
  client.publish_each("short", numbers(0, 200));
  EXPECT_THAT(refusal([&] { client.call<TxCommitOk>(TxCommit{}); }), HasSubstr("partial tx completion"));
  EXPECT_EQ(other.drain("short"), numbers(0, 150));
}

TEST_F(LongOperations, APurgeKeepsWhatIsPublishedMeanwhile) {
  client.publish_each("q", numbers(0, 1000));
  other.connect();
  other.declare_queue("q");
  run_one_turn_of(QueuePurge{.queue = "q"});
  EXPECT_GT(ready(), 0U);
  other.publish("", "q", "new");
  broker.step_by_hand(false);
  EXPECT_EQ(client.take_reply<QueuePurgeOk>().message_count, 1000U);
  EXPECT_EQ(client.drain("q"), Strings{"new"});
}

TEST_F(LongOperations, ADeletionIsAnsweredOnlyWhenItIsWhole) {
  client.declare_exchange("x", "x-lvc");
  bind_many("x");
  for (const std::string& key : numbers(200, 400)) client.publish("x", key, std::string(700, 'v'));
  run_one_turn_of(ExchangeDelete{.exchange = "x"});
  EXPECT_TRUE(host().find_exchange("x")->has_bindings());
  EXPECT_FALSE(client.has_reply());
  broker.step_by_hand(false);
  client.take_reply<ExchangeDeleteOk>();
  EXPECT_EQ(disk.records_in(storage::Space::binding), 0U);
  EXPECT_EQ(disk.data_bytes(), 0U);
  EXPECT_EQ(broker.core().paging().value_budget.resident_bytes, 0U);
}

TEST_F(LongOperations, ADeclarationWaitsForADeletionOfItsName) {
  bind_many("amq.direct");
  other.declare_queue("q");
  run_one_turn_of(QueueDelete{.queue = "q"});
  other.send(QueueDeclare{.queue = "q", .durable = true});
  broker.step_by_hand(false);
  other.take_reply<QueueDeclareOk>();
  EXPECT_TRUE(other.has_queue("q"));
  EXPECT_EQ(disk.records_in(storage::Space::binding), 0U);
}

TEST_F(LongOperations, ACrashAtAnyTurnOfDeletingAVirtualHostLeavesOneThatOpens) {
  int turns = 0;
  for (; broker.core().find_host("/") != nullptr; ++turns) {
    EXPECT_TRUE(client.has_exchange("amq.direct"));
    for (const std::string& name : numbers(0, 30)) {
      client.declare_queue(name);
      client.declare_exchange(name, "x-lvc");
      client.bind(name, name, "k");
      client.publish(name, "k", "value");
    }
    client.wire().disconnect();
    broker.step_by_hand();
    broker.core().remove_host(host());
    for (int turn = 0; turn < turns; ++turn) broker.run_turn();
    broker.crash();
  }
  EXPECT_GT(turns, 3);
  EXPECT_EQ(disk.records_in(storage::Space::exchange) + disk.records_in(storage::Space::queue), 0U);
}

TEST_F(LongOperations, APolicyReachesEveryQueueATurnAtATime) {
  for (const std::string& name : numbers(100, 300)) client.declare_queue(name);
  const auto limited = [&] {
    return std::ranges::count(host().queues(), 7U,
                              [](Destination& queue) { return static_cast<Queue&>(queue).settings().max_length; });
  };
  broker.step_by_hand();
  broker.import(R"({"policies": [{"name": "p", "pattern": "", "definition": {"max-length": 7}}]})");
  EXPECT_LT(limited(), 100);
  broker.step_by_hand(false);
  EXPECT_EQ(limited(), 201);
}

TEST_F(LongOperations, ManyExclusiveQueuesGoAfterTheirConnection) {
  for (const std::string& name : numbers(0, 100))
    client.call<QueueDeclareOk>(QueueDeclare{.queue = name, .exclusive = true});
  broker.step_by_hand();
  client.wire().disconnect();
  EXPECT_GT(host().queues().size(), 50U);
  broker.step_by_hand(false);
  EXPECT_EQ(host().queues().size(), 1U);
}

TEST_F(LongOperations, MessagesRejectedFromTheDiskDieInTheOrderOfRejection) {
  client.declare_queue("work", dead_letters_to("q"));
  client.publish_each("work", numbers(0, 200));
  client.consume("work");
  Buffer frames;
  Strings expected;
  for (std::uint64_t step = 0; step < 200; ++step) {
    const std::uint64_t position = step * 73 % 200;
    write_method(frames, 1, BasicReject{position + 1, false});
    expected.push_back(std::to_string(position));
  }
  write_method(frames, 1, QueueDelete{.queue = "work", .no_wait = true});
  client.send_bytes(frames.view());
  broker.crash();
  EXPECT_EQ(client.drain("q"), expected);
}

}  // namespace
}  // namespace leveret::test
