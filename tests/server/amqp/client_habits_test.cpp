#include <fmt/format.h>

#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

// What real frameworks do, and RabbitMQ lets them.
class ClientHabits : public Scenario {
 protected:
  ClientHabits() { client.declare_queue("q"); }

  static Buffer frames_of(const auto&... methods) {
    Buffer frames;
    (write_method(frames, 1, methods), ...);
    return frames;
  }
};

TEST_F(ClientHabits, OnlyPyAmqpsLiveConsumersFollowANewPrefetch) {
  client.publish_each("q", numbers(0, 10));
  for (const auto& [product, expected] : {std::pair("py-amqp", numbers(0, 3)), {"pika", numbers(0, 1)}}) {
    TestClient worker(broker, {.product = product});
    worker.set_prefetch(1);
    worker.consume("q");
    worker.set_prefetch(3);
    EXPECT_EQ(worker.take_bodies(), expected) << product;
  }
}

TEST_F(ClientHabits, ANameOrKeyIsAnyBytesUpToTheLimit) {
  for (const std::string& name : Strings{"celery@host.pidbox", "küche/队列 ü", std::string(255, 'n'), "\xFF\x01"}) {
    client.declare_exchange(name, "topic");
    client.declare_queue(name);
    client.bind(name, name, name);
    client.publish(name, name, "found");
    broker.restart();
    EXPECT_EQ(client.must_get(name).routing_key, name);
  }
}

TEST_F(ClientHabits, LineBreaksAreDroppedFromNames) {
  client.declare_queue("from a file\r\n");
  EXPECT_TRUE(client.has_queue("from a file"));
}

TEST_F(ClientHabits, ATimestampIsAny64Bits) {
  const std::string properties = std::string("\0\x40", 2) + std::string(8, '\xFF');
  Buffer frames = frames_of(BasicPublish{0, "", "q"});
  write_content_header(frames, 1, 0, properties);
  client.send_bytes(frames.view());
  EXPECT_EQ(client.must_get("q").properties, properties);
}

TEST_F(ClientHabits, ARedeclarationMayDifferInWhatDoesNotMatter) {
  client.declare_queue("t", {{"x-message-ttl", 1000}, {"x-single-active-consumer", false}, {"x-own", false}}, false);
  const Table narrow = Table::build([](FieldWriter& out) {
    out.name("x-message-ttl").int32(1000).name("x-single-active-consumer").boolean(false);
    out.name("x-queue-type").text("classic").name("x-unknown").integer(1);
  });
  EXPECT_EQ(refusal([&] { client.call<QueueDeclareOk>(QueueDeclare{.queue = "t", .arguments = narrow.view()}); }), "");
}

TEST_F(ClientHabits, ARedeclarationRenewsAQueuesLease) {
  for (int round = 0; round < 3; ++round) {
    client.declare_queue("leased", {{"x-expires", 1000}});
    client.publish("", "leased", "kept");
    broker.advance(999ms);
  }
  EXPECT_EQ(client.message_count("leased"), 3U);
  broker.advance(1s);
  EXPECT_FALSE(client.has_queue("leased"));
}

TEST_F(ClientHabits, AnAckThatCrossesTheBrokersCloseIsIgnored) {
  client.publish("", "q", "a");
  const auto tag = client.must_get("q", false).tag;
  const Buffer frames = frames_of(BasicGet{0, "missing"}, BasicAck{tag}, QueuePurge{0, "q"});
  EXPECT_THAT(refusal([&] { client.send_bytes(frames.view()); }), StartsWith("channel 404"));
  EXPECT_TRUE(client.must_get("q").redelivered);
}

TEST_F(ClientHabits, AnAckJustBeforeTheClientsCloseCounts) {
  client.publish("", "q", "a");
  client.send_bytes(frames_of(BasicAck{client.must_get("q", false).tag}, ChannelClose{}).view());
  client.take_reply<ChannelCloseOk>();
  EXPECT_EQ(other.message_count("q"), 0U);
}

TEST_F(ClientHabits, BothSidesMayCloseAChannelAtOnce) {
  const Buffer frames = frames_of(BasicGet{0, "missing"}, ChannelClose{});
  EXPECT_THAT(refusal([&] { client.send_bytes(frames.view()); }), StartsWith("channel 404"));
  client.take_reply<ChannelCloseOk>();
  EXPECT_TRUE(client.has_queue("q"));
}

TEST_F(ClientHabits, BothSidesMayCloseAConnectionAtOnce) {
  Buffer frames = frames_of(ChannelOpen{});
  write_method(frames, 0, ConnectionClose{});
  client.wire().write(frames.view());
  Buffer answer;
  write_method(answer, 0, ConnectionCloseOk{});
  EXPECT_TRUE(client.wire().received().view().ends_with(answer.view()));
  EXPECT_TRUE(client.wire().has_ended());
}

TEST_F(ClientHabits, TagZeroWithMultipleMeansAllOrNothingAtAll) {
  client.ack(0, true);
  client.publish_each("q", numbers(0, 3));
  client.consume("q");
  client.requeue(0, true);
  EXPECT_EQ(client.take_bodies(), (Strings{"0", "1", "2", "0", "1", "2"}));
  client.ack(0, true);
  client.close_channel();
  EXPECT_EQ(other.message_count("q"), 0U);
}

TEST_F(ClientHabits, OneLargeMessageIsFramedForEachConsumer) {
  std::deque<TestClient> consumers;
  for (const std::uint32_t frame_max : {4096U, 32768U, 131072U}) {
    TestClient& consumer = consumers.emplace_back(broker, ClientOptions{.frame_max = frame_max});
    const std::string queue = std::to_string(frame_max);
    consumer.declare_queue(queue);
    consumer.bind(queue, "amq.fanout", "");
    consumer.consume(queue);
  }
  std::string body;
  for (int number = 0; body.size() < 1U << 20U; ++number) body += fmt::format("{:8}", number);
  client.publish("amq.fanout", "", body);
  for (TestClient& consumer : consumers) EXPECT_TRUE(consumer.take_bodies() == Strings{body});
}

// A routing key spells the delay in binary. Each level either passes a message down or holds it for its power of two.
TEST_F(ClientHabits, ALadderOf28LevelsDelaysByAnyNumberOfSeconds) {
  const auto level = [](int number) { return number < 0 ? "amq.fanout" : fmt::format("level-{}", number); };
  client.bind("q", level(-1), "");
  for (int number = 0; number < 28; ++number) {
    std::string higher_bits;
    for (int bit = 27; bit > number; --bit) higher_bits += "*.";
    client.declare_exchange(level(number), "topic");
    client.declare_queue(level(number), {{"x-queue-type", "quorum"},
                                         {"x-dead-letter-strategy", "at-least-once"},
                                         {"x-overflow", "reject-publish"},
                                         {"x-dead-letter-exchange", level(number - 1)},
                                         {"x-message-ttl", std::int64_t{1000} << number}});
    client.bind(level(number), level(number), higher_bits + "1.#");
    client.bind_exchange(level(number - 1), level(number), higher_bits + "0.#");
  }
  constexpr int seconds = (1 << 27) + (1 << 9) + 5;
  client.publish(level(27), fmt::format("{}.q", fmt::join(fmt::format("{:028b}", seconds), ".")), "late");
  broker.restart();
  broker.advance(std::chrono::seconds(seconds) - 1ms);
  EXPECT_EQ(client.message_count("q"), 0U);
  broker.advance(1ms);
  EXPECT_EQ(client.drain("q"), Strings{"late"});
}

}  // namespace
}  // namespace leveret::test
