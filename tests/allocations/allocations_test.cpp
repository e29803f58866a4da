#include <cstddef>

#include "tests/support/mqtt_client.h"
#include "tests/support/scenario.h"

namespace {
std::uint64_t allocation_count = 0;
}  // namespace

// This stands in for the C library's, under operator new too, which is why these tests are a program of their own.
extern "C" void* __libc_malloc(std::size_t size);  // NOLINT(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" void* malloc(std::size_t size) noexcept {
  ++allocation_count;
  return __libc_malloc(size);
}

namespace leveret::test {
namespace {

class Allocations : public Scenario {
 protected:
  static constexpr std::uint64_t batch = 5000;
  std::string body = "body";

  // For each message, once buffers have grown. It includes the turns and commits that they share.
  double per_message(std::string_view exchange, const PublishOptions& options, bool acknowledges = false) {
    std::string publishes;
    for (std::uint64_t count = 0; count < batch; ++count)
      publishes += client.publish_frames(exchange, "key", body, options).view();
    std::uint64_t allocations = 0;
    for (std::uint64_t round = 0; round < 3; ++round) {
      Buffer acknowledgements;
      for (std::uint64_t tag = 1; acknowledges && tag <= batch; ++tag)
        write_method(acknowledgements, 1, BasicAck{round * batch + tag, false});
      const std::uint64_t before = allocation_count;
      client.wire().write(publishes);
      other.wire().write(acknowledgements.view());
      allocations = allocation_count - before;
      EXPECT_GE(other.take_deliveries().size(), batch);
    }
    return static_cast<double>(allocations) / batch;
  }

  void subscribe(const std::string& queue, const char* exchange, const char* key, bool no_ack = true) {
    client.declare_queue(queue);
    client.bind(queue, exchange, key);
    other.consume(queue, no_ack);
  }
};

const auto is_one_at_most = testing::Le(1.1);

TEST_F(Allocations, ASmallMessageTakesTheMemoryOfOneThatHasGone) {
  subscribe("direct", "amq.direct", "key");
  EXPECT_LT(per_message("amq.direct", {}), 0.1);
  body.resize(3000);
  EXPECT_THAT(per_message("amq.direct", {}), testing::AllOf(testing::Ge(1), is_one_at_most));
}

TEST_F(Allocations, AMessageIsOneAtMostFromPublishToDelivery) {
  subscribe("direct", "amq.direct", "key");
  EXPECT_THAT(per_message("amq.direct", {.persistent = false}), is_one_at_most);
  subscribe("topic", "amq.topic", "#.*");
  EXPECT_THAT(per_message("amq.topic", {.headers = {{"colour", "red"}}}), is_one_at_most);
  // Each has a connection of its own: one for all would fall behind, and what waits in a queue has a share of a page.
  subscribe("first", "amq.fanout", "");
  std::deque<TestClient> readers;
  for (const std::string& queue : numbers(0, 2)) {
    client.declare_queue(queue);
    client.bind(queue, "amq.fanout", "");
    readers.emplace_back(broker).consume(queue, true);
  }
  EXPECT_THAT(per_message("amq.fanout", {}), is_one_at_most);
}

TEST_F(Allocations, SoIsOneThatIsStoredConfirmedAndAcknowledged) {
  client.select_confirms();
  subscribe("jobs", "amq.direct", "key", false);
  EXPECT_THAT(per_message("amq.direct", {}, true), is_one_at_most);
}

TEST_F(Allocations, AndSoIsALastValue) {
  client.select_confirms();
  client.declare_exchange("prices", "x-lvc");
  subscribe("live", "prices", "key");
  EXPECT_THAT(per_message("prices", {}), is_one_at_most);
}

TEST_F(Allocations, AnMqttMessageTakesNoneOfItsOwn) {
  broker.start_mqtt();
  MqttClient sender(broker, "sender");
  MqttClient receiver(broker, "receiver");
  sender.connect();
  receiver.connect();
  receiver.subscribe("a/+");
  std::string publishes;
  for (std::uint16_t id = 1; id <= std::uint16_t{batch}; ++id)
    publishes += MqttClient::publish_packet({"a/b", body, 1, id % 2 == 0, id});
  sender.wire().write(publishes);
  receiver.take_packets();
  const std::uint64_t before = allocation_count;
  sender.wire().write(publishes);
  EXPECT_LT(allocation_count - before, batch / 10);
  EXPECT_EQ(receiver.take_packets().size(), batch);
}

}  // namespace
}  // namespace leveret::test
