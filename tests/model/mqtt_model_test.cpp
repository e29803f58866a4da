// Seeded runs of MQTT clients against a broker with tiny limits, whose disk lags, and that crashes.

#include <map>
#include <random>
#include <set>

#include "tests/support/mqtt_scenario.h"

namespace leveret::test {
namespace {

using mqtt::PacketId;
using mqtt::PacketType;

class MqttModel : public MqttScenario, public testing::WithParamInterface<unsigned> {
 protected:
  MqttModel() : MqttScenario(tiny_limits()) {}

  std::mt19937 random{GetParam()};
};

// Both clients follow the specification's QoS 2 exchange, and reuse identifiers as soon as they may.
class MqttExactlyOnce : public MqttModel {
 protected:
  struct Unfinished {
    MqttMessage message;
    bool is_released = false;
  };

  void publish_next() {
    PacketId id = 1;
    while (std::ranges::count(unfinished, id, [](const Unfinished& each) { return each.message.id; }) > 0) ++id;
    unfinished.push_back({{"t", std::to_string(published++), 2, false, id}});
    device.publish(unfinished.back().message);
  }

  void reconnect_device() {
    device.connect(persistent);
    for (Unfinished& each : unfinished) {
      each.message.is_duplicate = true;
      if (each.is_released) {
        device.answer(PacketType::pubrel, each.message.id);
      } else {
        device.publish(each.message);
      }
    }
  }

  void serve_device() {
    for (const MqttPacket& packet : device.take_packets()) {
      const auto found =
          std::ranges::find(unfinished, packet.message.id, [](const Unfinished& each) { return each.message.id; });
      if (found == unfinished.end()) continue;
      if (packet.type == PacketType::pubcomp) {
        unfinished.erase(found);
      } else {
        found->is_released = true;
        device.answer(PacketType::pubrel, packet.message.id);
      }
    }
  }

  void serve_reader() {
    for (const auto& [type, message, code] : reader.take_packets()) {
      if (type == PacketType::publish) {
        if (unreleased.insert(message.id).second) received.push_back(message.payload);
        reader.answer(PacketType::pubrec, message.id);
      } else if (type == PacketType::pubrel) {
        unreleased.erase(message.id);
        reader.answer(PacketType::pubcomp, message.id);
      }
    }
  }

  void disturb() {
    switch (random() % 8) {
      case 0: return broker.crash();
      case 1: return broker.fail_over();
      case 2: return broker.restart();
      case 3: return reconnect_device();
      case 4: return reader.connect(persistent);
      case 5: return broker.release_disk();
      default: return broker.hold_disk();
    }
  }

  std::vector<Unfinished> unfinished;
  std::set<PacketId> unreleased;
  int published = 0;
  Strings received;
};

TEST_P(MqttExactlyOnce, EachMessageComesOnceAndInOrder) {
  listen(reader, "t", 2, persistent);
  for (int step = 0; step < 1500; ++step) {
    if (!reader.wire().is_connected()) reader.connect(persistent);
    if (!device.wire().is_connected()) reconnect_device();
    switch (random() % 9) {
      case 0: disturb(); break;
      case 1:
      case 2: serve_device(); break;
      case 3:
      case 4: serve_reader(); break;
      case 5: broker.finish_one_commit(); break;
      default: publish_next();
    }
  }
  broker.release_disk();
  reader.connect(persistent);
  reconnect_device();
  for (int round = 0; round < 3; ++round) {
    serve_device();
    serve_reader();
  }
  EXPECT_EQ(received, numbers(0, published));
  EXPECT_THAT(unfinished, IsEmpty());
  EXPECT_THAT(unreleased, IsEmpty());
}

using MqttJoining = MqttModel;

TEST_P(MqttJoining, NoKeyStepsBackWhileASnapshotRuns) {
  constexpr unsigned keys = 60;
  std::map<std::string, int> retained;
  int count = 0;
  const auto publish = [&](unsigned key, bool retain) {
    const std::string topic = "k/" + std::to_string(key);
    device.publish({topic, std::to_string(++count), 0, retain});
    if (retain) retained[topic] = count;
  };
  device.connect();
  for (unsigned key = 0; key < keys; ++key) publish(key, true);
  reader.connect();
  broker.step_by_hand();
  reader.subscribe("k/+");
  for (int turn = 0; turn < 100; ++turn) {
    publish(static_cast<unsigned>(random() % keys), random() % 2 == 0);
    broker.run_turn();
  }
  broker.step_by_hand(false);

  const std::vector<MqttPacket> packets = reader.take_packets();
  ASSERT_EQ(packets.at(1).text(), "SUBACK");
  std::map<std::string, int> seen;
  for (const MqttPacket& packet : std::span(packets).subspan(2)) {
    const int number = std::stoi(packet.message.payload);
    ASSERT_GT(number, std::exchange(seen[packet.message.topic], number)) << packet.text();
  }
  for (const auto& [topic, number] : retained) EXPECT_GE(seen[topic], number) << topic;
}

INSTANTIATE_TEST_SUITE_P(Seeds, MqttExactlyOnce, testing::Range(1U, 9U));
INSTANTIATE_TEST_SUITE_P(Seeds, MqttJoining, testing::Range(1U, 5U));

}  // namespace
}  // namespace leveret::test
