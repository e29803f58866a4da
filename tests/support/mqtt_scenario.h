#pragma once

#include "tests/support/mqtt_client.h"
#include "tests/support/scenario.h"

namespace leveret::test {

// A scenario with MQTT on, and two MQTT clients that have yet to connect.
class MqttScenario : public Scenario {
 protected:
  explicit MqttScenario(const Limits& limits = {}) : Scenario(limits) { broker.start_mqtt(); }

  // Connects, subscribes, and forgets the answers.
  static void listen(MqttClient& listener, std::string_view filter, std::uint8_t qos = 0, const MqttLogin& login = {}) {
    listener.connect(login);
    listener.subscribe(filter, qos);
    listener.take_packets();
  }

  const MqttLogin persistent{.clean_start = false, .session_expiry = 3600};
  MqttClient device{broker, "device"};
  MqttClient reader{broker, "reader"};
};

}  // namespace leveret::test
