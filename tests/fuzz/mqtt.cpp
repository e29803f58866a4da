// Reads the input as a script for two MQTT clients. Some steps are well-formed packets over a few names, so that the
// fuzzer gets deep into sessions; the rest are packets with any body, raw bytes, time passing and restarts.

#include <array>

#include "tests/fuzz/targets.h"
#include "tests/support/memory_database.h"
#include "tests/support/mqtt_client.h"
#include "tests/support/test_client.h"

namespace leveret::fuzz {
namespace {

using leveret::mqtt::PacketType;
using test::MqttClient;

constexpr std::array topics{"a", "a/b", "/", "$x", "a.b/%2E"};
constexpr std::array filters{"a", "#", "+/+", "a/#", "$share/g/#", "$share/h/a"};
constexpr std::array queue_names{"mqtt-subscription-a", "mqtt-subscription-b", "mqtt-shared-g/#"};

class MqttScript {
 public:
  explicit MqttScript(std::string_view input) : input_(input) { broker_.start_mqtt(); }

  // What was stored must load again.
  void run() {
    while (!input_.rest().empty()) step();
    broker_.restart();
  }

 private:
  std::uint8_t byte(unsigned below = 256) { return static_cast<std::uint8_t>(input_.integer<std::uint8_t>() % below); }
  const char* pick(const auto& choices) { return choices.at(byte() % choices.size()); }

  void connect(MqttClient& client) {
    client.connect({byte(4) == 0, byte(4), byte(3), byte(2) == 0 ? "" : pick(topics), byte(3)});
  }

  void disturb(MqttClient& client) {
    switch (byte(10)) {
      case 0: return broker_.hold_disk();
      case 1: return broker_.finish_one_commit();
      case 2: return broker_.release_disk();
      case 3: return broker_.crash(Milliseconds(byte()));
      case 4: return broker_.restart();
      case 5: return client.wire().set_read_size(std::size_t{1} + byte());
      case 6: return client.wire().disconnect();
      case 7: return client.open();
      case 8:
        broker_.release_disk();
        std::ignore = test::TestClient::refusal(
            [this] { operator_.send(protocol::QueueDelete{.queue = pick(queue_names), .no_wait = true}); });
        return;
      default: return broker_.advance(Milliseconds(10 * byte()));
    }
  }

  void step() {
    const std::uint8_t choice = byte();
    MqttClient& client = clients_.at(choice % 2U);
    if (client.wire().has_ended()) connect(client);
    const int kind = choice / 2 % 16;
    if (kind < 4) {
      client.publish({pick(topics), std::string(std::size_t{3} * byte(), 'x'), byte(3), byte(2) == 0,
                      static_cast<std::uint16_t>(1 + byte(3)), false,
                      byte(4) == 0 ? std::optional<std::uint32_t>(byte(3)) : std::nullopt});
    } else if (kind < 6) {
      const char* filter = pick(filters);
      client.subscribe(filter, byte(48));
    } else if (kind < 9) {
      const auto type = static_cast<PacketType>(4 + byte(4));
      client.answer(type, 1 + byte(4));
    } else if (kind < 10) {
      connect(client);
    } else if (kind < 12) {
      disturb(client);
    } else if (const std::string_view bytes = input_.short_string(); kind < 15) {
      const std::uint8_t first = byte();
      client.wire().write(MqttClient::packet(static_cast<PacketType>(first / 16), bytes, first % 16U));
    } else {
      client.wire().write(bytes);
    }
    client.wire().received().clear();
  }

  protocol::Reader input_;
  test::MemoryDatabase disk_;
  test::TestBroker broker_{disk_, test::tiny_limits()};
  test::TestClient operator_{broker_};
  std::array<MqttClient, 2> clients_{MqttClient(broker_, "a"), MqttClient(broker_, "b")};
};

}  // namespace

void mqtt_connection(std::string_view input) { MqttScript(input).run(); }

// A message that is accepted must be one that can be sent on, with properties that a client's decoder accepts.
void mqtt_packets(std::string_view input) {
  using namespace leveret::mqtt;
  static const MessageMaker maker;
  const Packet packet = Packet::parse(input);
  if (packet.status != Packet::Status::complete) return;
  std::ignore = Connect().read(packet);
  for (const Version version : {Version::v3_1_1, Version::v5}) {
    std::ignore = Acknowledgement().read(packet, version);
    std::ignore = Disconnect().read(packet, version);
    FilterList list;
    if (!list.read(packet, version)) {
      for (const FilterList::Item& item : list.items) std::ignore = Filter().read(item.filter);
    }
    Publish publish;
    NameBuffer key_room;
    NameBuffer topic_room;
    Envelope envelope;
    MessagePtr message;
    if (publish.read(packet, version) || key_of(publish.topic, key_room, envelope.routing_key) ||
        maker.make(publish, envelope, message))
      continue;
    Translator translator;
    const Translation& translation = translator.translate(*message);
    protocol::Buffer out;
    PublishHeader{Version::v5,
                  topic_of(message->routing_key(), topic_room),
                  translation.properties.view(),
                  0,
                  translation.qos,
                  false,
                  false,
                  1}
        .write(out, {});
    Publish again;
    if (again.read(Packet::parse(out.view()), Version::v5) || again.topic != publish.topic ||
        again.qos != publish.qos ||
        again.properties.has(PropertyId::user_property) != publish.properties.has(PropertyId::user_property))
      std::abort();
  }
}

}  // namespace leveret::fuzz
