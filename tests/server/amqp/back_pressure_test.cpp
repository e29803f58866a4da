#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

class BackPressure : public Scenario {
 protected:
  static constexpr std::size_t full_commit = 100'000;

  BackPressure()
      : Scenario({.max_message_bytes = 10'000,
                  .unfinished_body_bytes = 20'000,
                  .unfinished_bytes_in_alarm = 15'000,
                  .full_commit_bytes = full_commit,
                  .read_ahead_bytes = 6'000'000}) {
    client.declare_queue("q");
    client.select_confirms();
  }

  PublishGate& gate() { return broker.core().gate(); }
  void set_alarm(Alarm alarm, bool on) {
    gate().set_alarm(alarm, on);
    broker.settle();
  }
  static void flood(TestClient& publisher, std::string_view queue, int count) {
    publisher.wire().set_read_size(4096);
    Buffer frames;
    for (; count > 0; --count) frames.append(publisher.publish_frames("", queue, std::string(1000, 'x')).view());
    publisher.send_bytes(frames.view());
  }
};

TEST_F(BackPressure, AnAlarmBlocksPublishersWhileConsumersDrain) {
  client.publish("", "q", "before");
  set_alarm(Alarm::memory, true);
  client.publish("", "q", "held");
  EXPECT_EQ(client.take_notices(), (Strings{"ack 1", "blocked low on memory"}));
  EXPECT_EQ(other.drain("q"), Strings{"before"});
  EXPECT_THAT(other.take_notices(), IsEmpty());

  set_alarm(Alarm::disk_space, true);
  set_alarm(Alarm::memory, false);
  EXPECT_THAT(client.take_notices(), IsEmpty());
  set_alarm(Alarm::disk_space, false);
  EXPECT_EQ(client.take_notices(), (Strings{"unblocked", "ack 2"}));
  EXPECT_EQ(other.drain("q"), Strings{"held"});
}

TEST_F(BackPressure, ABlockedClientIsToldOnlyIfItAskedAndIsNotDroppedForSilence) {
  TestClient quiet(broker, {.heartbeat = 1, .notices = false});
  set_alarm(Alarm::memory, true);
  quiet.publish("", "q", "held");
  broker.advance(60s);
  set_alarm(Alarm::memory, false);
  EXPECT_THAT(quiet.take_notices(), testing::Each("heartbeat"));
  EXPECT_EQ(other.drain("q"), Strings{"held"});
}

TEST_F(BackPressure, AClientAlreadyWaitingForTheDiskIsToldWhenItFails) {
  broker.hold_disk();
  flood(client, "q", 300);
  set_alarm(Alarm::disk_failure, true);
  EXPECT_EQ(client.take_notices(), Strings{"blocked cannot write to disk"});
}

TEST_F(BackPressure, TwoAlarmsThatEndTogetherUnblock) {
  set_alarm(Alarm::memory, true);
  set_alarm(Alarm::disk_space, true);
  client.publish("", "q", "held");
  gate().set_alarm(Alarm::memory, false);
  set_alarm(Alarm::disk_space, false);
  EXPECT_EQ(client.take_notices(), (Strings{"blocked low on disk", "unblocked", "ack 1"}));
}

TEST_F(BackPressure, EveryWaitingSocketIsReadEnoughEachSecondUpToABound) {
  broker.hold_disk();
  TestClient second(broker);
  flood(client, "q", 5000);
  flood(second, "q", 5000);
  for (int step = 0; step < 4; ++step) {
    const std::array unsent{client.wire().unsent_bytes(), second.wire().unsent_bytes()};
    broker.advance(800ms);
    ASSERT_LT(client.wire().unsent_bytes(), unsent[0] - 700'000) << step;
    ASSERT_LT(second.wire().unsent_bytes(), unsent[1] - 700'000) << step;
  }
  broker.advance(1h);
  EXPECT_LT(other.message_count("q"), 110U);
  EXPECT_GT(client.wire().unsent_bytes() + second.wire().unsent_bytes(), 2'500'000U);
  EXPECT_THAT(client.take_notices(), IsEmpty());
  broker.release_disk();
  EXPECT_EQ(other.message_count("q"), 10'000U);
  EXPECT_EQ(broker.amqp().read_ahead_bytes, 0U);
}

TEST_F(BackPressure, AModestPublisherDoesNotWaitForAnothersFlood) {
  other.declare_queue("modest");
  other.consume("modest", true);
  broker.hold_disk();
  flood(client, "q", 300);
  other.publish_each("modest", numbers(0, 10));
  EXPECT_EQ(other.take_bodies(), numbers(0, 10));
  EXPECT_GT(client.wire().unsent_bytes(), 0U);
}

TEST_F(BackPressure, WaitingPublishersTakeTurns) {
  TestClient second(broker);
  second.declare_queue("second");
  broker.hold_disk();
  flood(client, "q", 5000);
  flood(second, "second", 5000);
  for (int commit = 0; commit < 20; ++commit) broker.finish_one_commit();
  EXPECT_GT(other.message_count("second"), other.message_count("q") / 3);
}

TEST_F(BackPressure, RejectionsWaitForTheDiskRatherThanPileUpDeadLetters) {
  client.declare_queue("work", dead_letters_to("q"));
  client.consume("work");
  client.publish_each("work", Strings(2000, std::string(10'000, 'x')));
  broker.hold_disk();
  client.send(BasicNack{0, true, false});
  EXPECT_LT(other.message_count("q"), 2000U);
  broker.release_disk();
  EXPECT_EQ(other.message_count("q"), 2000U);
}

TEST_F(BackPressure, UnfinishedBodiesAreLimitedForAConnection) {
  const auto start_message = [&](ChannelNumber channel) {
    client.use_channel(channel);
    Buffer frames;
    write_method(frames, channel, BasicPublish{0, "", "q"});
    write_content_header(frames, channel, 10'000, {"\0\0", 2});
    write_body(frames, channel, std::string(9000, 'x'), 4096);
    client.send_bytes(frames.view());
  };
  for (const ChannelNumber channel : std::initializer_list<ChannelNumber>{1, 2, 3}) start_message(channel);
  EXPECT_THAT(refusal([&] { start_message(4); }), HasSubstr("exceed the limit of 30000 bytes"));
  client.publish("", "q", std::string(10'000, 'x'));
  EXPECT_EQ(other.message_count("q"), 1U);
}

TEST_F(BackPressure, BodiesWaitForTheDiskThoughTheirHeadersHavePassed) {
  constexpr ChannelNumber channels = 500;
  Buffer bodies;
  for (ChannelNumber channel = 2; channel < 2 + channels; ++channel) {
    client.use_channel(channel);
    Buffer start;
    write_method(start, channel, BasicPublish{0, "", "q"});
    write_content_header(start, channel, 10'000, {"\x10\x00\x02", 3});
    client.send_bytes(start.view());
    write_body(bodies, channel, std::string(10'000, 'x'), 131072);
  }
  broker.hold_disk();
  set_alarm(Alarm::disk_space, true);
  client.send_bytes(bodies.view());
  EXPECT_EQ(other.message_count("q"), 0U);
  EXPECT_EQ(client.take_notices(), Strings{"blocked low on disk"});
  set_alarm(Alarm::disk_space, false);
  EXPECT_LT(other.message_count("q"), 400U);
  broker.release_disk();
  EXPECT_EQ(other.message_count("q"), channels);
}

TEST_F(BackPressure, ALargeTransactionCannotKeepAMemoryAlarmOn) {
  TestClient large(broker);
  for (TestClient* publisher : {&other, &large}) {
    publisher->call<TxSelectOk>(TxSelect{});
    publisher->publish_each("q", Strings(publisher == &large ? 2 : 1, std::string(10'000, 'x')));
  }
  set_alarm(Alarm::memory, true);
  for (TestClient* publisher : {&other, &large}) publisher->publish("", "q", "blocked");
  broker.advance(9s);
  EXPECT_EQ(refusal([&] { large.take_notices(); }), "");
  broker.advance(1s);
  EXPECT_THAT(refusal([&] { large.take_notices(); }), StartsWith("connection 506 RESOURCE_ERROR"));
  broker.advance(1min);
  set_alarm(Alarm::memory, false);
  other.call<TxCommitOk>(TxCommit{});
  EXPECT_EQ(other.message_count("q"), 2U);
}

TEST_F(BackPressure, ABlockedClientThatResetsItsSocketGivesBackItsDeliveries) {
  client.publish("", "q", "taken");
  client.consume("q");
  set_alarm(Alarm::disk_space, true);
  client.publish("", "q", "blocked");
  broker.advance(1min);
  EXPECT_EQ(other.message_count("q"), 0U);
  client.wire().reset_unnoticed();
  broker.advance(10s);
  EXPECT_EQ(other.drain("q"), Strings{"taken"});
}

TEST_F(BackPressure, WhatABlockedPublisherSentBeforeItWentIsStillTaken) {
  set_alarm(Alarm::disk_space, true);
  client.publish("", "q", "last");
  client.wire().reset_unnoticed();
  broker.advance(1min);
  set_alarm(Alarm::disk_space, false);
  EXPECT_EQ(other.drain("q"), Strings{"last"});
}

}  // namespace
}  // namespace leveret::test
