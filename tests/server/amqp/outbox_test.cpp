#include "server/amqp/outbox.h"

#include <random>

#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

class Outboxes : public testing::Test, private Transport {
 protected:
  static MessagePtr message_of(std::size_t key_bytes, std::size_t body_bytes) {
    return Message::create({"exchange", std::string(key_bytes, 'k'), {"\x10\x00\x02", 3}, {}}, {},
                           std::string(body_bytes, 'b'));
  }

  static void take(Outbox& outbox, std::size_t most, std::string& sent) {
    const std::string_view bytes = outbox.front().substr(0, most);
    sent += bytes;
    outbox.consume(bytes.size());
  }

  Outbox::Pools pools;
  Outbox lazy{*this, pools};
  Outbox eager{*this, pools};

 private:
  void wake() override {}
};

TEST_F(Outboxes, DeliveriesFramedLateAreTheSameBytesInTheSameOrder) {
  constexpr std::size_t largest_frame = smallest_frame_max - frame_overhead;
  const std::array<std::size_t, 8> body_sizes{0, 1, 16, 33, 100, largest_frame, largest_frame + 1, 300'000};
  const std::array<DeliveryTargetPtr, 3> consumers{
      new DeliveryTarget(1, "a"), new DeliveryTarget(1, std::string(255, 't')), new DeliveryTarget(2, "a")};
  std::array<std::uint64_t, 3> last_tags{};
  std::mt19937 random(1);
  std::string sent;
  std::string expected;
  const DeliveryTarget* to = consumers[0].get();
  for (int step = 0; step < 2000; ++step) {
    if (random() % 5 == 0) to = consumers.at(random() % consumers.size()).get();
    if (random() % 10 == 0) ++last_tags.at(to->channel);
    const std::uint64_t tag = ++last_tags.at(to->channel);
    const MessagePtr message = message_of(random() % 40, body_sizes.at(random() % (step % 50 == 0 ? 8 : 7)));
    lazy.deliver(to, tag, message);
    eager.send(to->channel, BasicDeliver{to->consumer_tag, tag, false, message->exchange(), message->routing_key()});
    eager.send_content(to->channel, message);
    if (random() % 10 == 0) {
      for (Outbox* outbox : {&lazy, &eager}) outbox->send(1, BasicQosOk{});
    }
    ASSERT_EQ(lazy.is_congested(), eager.is_congested()) << step;
    if (random() % 10 == 0) {
      const std::size_t most = random() % 40'000;
      take(lazy, most, sent);
      take(eager, most, expected);
    }
  }
  while (!lazy.empty()) take(lazy, 1U << 20U, sent);
  while (!eager.empty()) take(eager, 1U << 20U, expected);
  EXPECT_GT(sent.size(), 1U << 20U);
  EXPECT_TRUE(sent == expected);
}

TEST_F(Outboxes, ALargeBodyIsSentFromItsMessageInWritesOfAnySize) {
  std::mt19937 random(1);
  for (const std::size_t frame_max : {4096U, 131072U}) {
    for (const std::size_t size : {large_body_bytes, 16 * (frame_max - frame_overhead), std::size_t{700'001}}) {
      lazy.set_frame_max(frame_max);
      const MessagePtr message = message_of(1, size);
      Buffer expected;
      for (int copy = 0; copy < 3; ++copy) {
        lazy.send_content(1, message);
        write_content_header(expected, 1, size, message->properties());
        write_body(expected, 1, message->body(), frame_max);
      }
      std::string sent;
      std::size_t from_message = 0;
      while (!lazy.empty()) {
        OutputParts parts;
        lazy.gather(parts);
        const std::size_t size_before = sent.size();
        const std::size_t end = size_before + (random() % 2 == 0 ? random() % 9 : random() % 300'000);
        for (const std::string_view part : parts) {
          const std::string_view taken = part.substr(0, end - sent.size());
          sent += taken;
          if (part.begin() >= message->body().begin() && part.end() <= message->body().end())
            from_message += taken.size();
        }
        lazy.consume(sent.size() - size_before);
      }
      EXPECT_TRUE(sent == expected.view()) << frame_max << " " << size;
      EXPECT_EQ(from_message, 3 * size);
    }
  }
}

TEST_F(Outboxes, DeliveriesThatCouldHaveWaitedNeverMakeItOverflow) {
  lazy.send_content(1, message_of(1, large_body_bytes));
  ASSERT_FALSE(lazy.is_congested());
  lazy.send_content(1, message_of(1, 9U << 20U));
  EXPECT_TRUE(lazy.is_congested());
  EXPECT_FALSE(lazy.is_overflowing());
  lazy.send_content(1, message_of(1, 9U << 20U));
  EXPECT_TRUE(lazy.is_overflowing());
}

using LateFraming = Scenario;

TEST_F(LateFraming, WhatIsNeverSentStillCountsAgainstAConsumerThatIsNotReading) {
  client.declare_queue("q");
  other.consume("q", true);
  other.wire().set_reading(false);
  client.publish_each("q", numbers(0, 20), {.headers = {{"BCC", Strings(400, std::string(250, 'k'))}}});
  EXPECT_EQ(client.message_count("q"), 17U);
  other.wire().set_reading(true);
  EXPECT_EQ(other.take_bodies(), numbers(0, 20));
}

TEST_F(LateFraming, FillingAnOutboxEndsOneSliceHoweverManyConsumersThenFindItFull) {
  for (const std::string& queue : numbers(0, 20)) {
    client.declare_queue(queue, queue < "2" ? Fields{{"x-message-ttl", 0}} : Fields{});
    other.consume(queue, true);
  }
  other.wire().set_reading(false);
  const Scheduler& scheduler = broker.core().scheduler();
  const std::uint64_t before = scheduler.work_done();
  for (const std::string& queue : numbers(0, 20)) client.publish("", queue, std::string(100'000, 'x'));
  EXPECT_EQ((scheduler.work_done() - before) / scheduler.work_per_slice(), 1U);
}

TEST_F(LateFraming, ADeliveryKeepsTheTagOfAConsumerThatHasSinceGone) {
  client.declare_queue("q");
  Buffer frames;
  for (const char* tag : {"first", "second"}) {
    write_method(frames, 1, BasicConsume{.queue = "q", .consumer_tag = tag, .no_ack = true, .no_wait = true});
    frames.append(client.publish_frames("", "q", tag).view());
    write_method(frames, 1, BasicCancel{tag, true});
  }
  client.send_bytes(frames.view());
  const std::vector<Received> deliveries = client.take_deliveries();
  ASSERT_EQ(deliveries.size(), 2U);
  for (const Received& delivery : deliveries) EXPECT_EQ(delivery.consumer, delivery.body);
}

}  // namespace
}  // namespace leveret::test
