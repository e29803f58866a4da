#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "server/message/message.h"
#include "server/mqtt/codec/packets.h"

// MQTT's messages as the broker's, and back. docs/mqtt.md has the mapping.
namespace leveret::mqtt {

// Makes the messages that clients publish. Most have no MQTT properties, and take one of a few prepared encodings.
class MessageMaker {
 public:
  MessageMaker();

  // The envelope's properties are ignored.
  [[nodiscard]] MaybeFailure make(const Publish& publish, Envelope envelope, MessagePtr& message) const;

 private:
  enum class Effect : std::uint8_t { pass, put, erase };

  [[nodiscard]] static MaybeFailure encode(const Publish& publish, Effect effect, protocol::Buffer& out);
  [[nodiscard]] static MaybeFailure make_with_properties(const Publish& publish, Effect effect, Envelope envelope,
                                                         MessagePtr& message);

  std::array<std::array<protocol::Buffer, 3>, 3> plain_;  // By effect, and then by QoS.
};

// What a message's properties mean to a subscriber.
struct Translation {
  std::uint8_t qos = 0;
  bool was_retained = true;  // Whether it was published with the retain flag, or might as well have been.
  bool is_replay = false;
  bool is_deletion = false;
  bool is_withheld = false;       // MQTT has no such message.
  protocol::Buffer properties{};  // Version 5's, but for the expiry and the subscription identifiers.
};

// Remembers its last result, since a fanout's deliveries, and most runs of messages, have the same properties.
class Translator {
 public:
  // The result lasts until the next call.
  [[nodiscard]] const Translation& translate(const Message& message) {
    if (message.properties() != last_properties_) read(message.properties());
    return last_;
  }

 private:
  void read(std::string_view encoded);

  std::string last_properties_;
  Translation last_;
};

}  // namespace leveret::mqtt
