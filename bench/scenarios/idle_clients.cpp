#include <boost/json/parse.hpp>
#include <boost/json/value.hpp>
#include <deque>
#include <fmt/core.h>
#include <functional>

#include "bench/perf/mqtt_link.h"
#include "bench/perf/payload.h"
#include "bench/scenarios/api.h"
#include "bench/scenarios/scenario.h"

namespace leveret::perf {
namespace {

Address address_at_port(const OwnBroker& broker, const std::string& port) {
  Address address = broker.address();
  address.port = port;
  return address;
}

// The first client is left out, since it also pays for whatever the broker sets up once.
Figures memory_per_client(const OwnBroker& broker, const Scale& scale, const std::function<void()>& add_client) {
  add_client();
  broker.await_idle();
  const double before = broker.resident_mb();
  broker.reset_peak();
  for (std::uint64_t count = 1; count < scale.count; ++count) add_client();
  std::this_thread::sleep_for(std::chrono::duration<double>(scale.seconds));
  const double resident = broker.resident_mb();
  const double peak = broker.peak_resident_mb();
  const auto kb_each = [&](double after) { return (after - before) * 1000 / static_cast<double>(scale.count - 1); };
  return {{"resident_mb", resident},
          {"peak_mb", peak},
          {"kb_per_client", kb_each(resident)},
          {"peak_kb_per_client", kb_each(peak)}};
}

class IdleDevice {
 public:
  IdleDevice(const Address& address, std::size_t index, bool is_clean)
      : link_(address, fmt::format("device{}", index), is_clean), topic_(fmt::format("devices/{}/commands", index)) {
    link_.subscribe(topic_, 1);
  }

  void require_subscription() {
    write_mqtt_publish(link_.output(), {topic_, "wake"});
    for (; !has_woken_; link_.take_events(*this)) link_.wait();
  }
  void on_message(const MqttMessage& message) {
    if (message.topic != topic_) throw std::runtime_error("a client got another's message");
    has_woken_ = true;
  }

 private:
  MqttLink link_;
  std::string topic_;
  bool has_woken_ = false;
};

template <bool is_clean>
Figures idle_devices(OwnBroker& broker, const Scale& scale) {
  const Address address = address_at_port(broker, broker.mqtt_port());
  std::deque<IdleDevice> devices;
  Figures figures = memory_per_client(broker, scale, [&] { devices.emplace_back(address, devices.size(), is_clean); });
  for (IdleDevice& device : devices) device.require_subscription();
  return figures;
}

// Reads server-sent events only as far as to find words in them.
class EventReader : public Transport {
 public:
  EventReader(const Address& address, std::string_view target) : Transport(address) {
    output().append(fmt::format("GET {} HTTP/1.1\r\nHost: {}:{}\r\nAccept: text/event-stream\r\n\r\n", target,
                                address.host, address.port));
    if (const std::string_view status = read_through("\r\n"); status.find(" 200 ") == std::string_view::npos)
      throw Refusal(fmt::format("a request for events was answered {}", status));
  }

  // Returns what came before the word. The view lasts until the next read.
  std::string_view read_through(std::string_view word) {
    while (unread().find(word) == std::string_view::npos) wait();
    const std::string_view before = unread().substr(0, unread().find(word));
    take(before.size() + word.size());
    return before;
  }
};

Figures idle_event_readers(OwnBroker& broker, const Scale& scale) {
  constexpr std::size_t keys = 10;
  call_api(broker, "PUT", "/exchanges/%2F/prices",
           R"({"type": "x-lvc", "durable": true, "arguments": {"x-lvc-match": "topic"}})");
  const auto set_value = [&](std::size_t key) {
    call_api(broker, "PUT", "/exchanges/%2F/prices/values/" + routing_key(key), R"({"payload": "101.25"})");
  };
  for (std::size_t key = 0; key < keys; ++key) set_value(key);
  const boost::json::value grant = boost::json::parse(call_api(
      broker, "POST", "/tokens", R"({"vhost": "/", "exchange": "prices", "pattern": "eq.*.bid", "ttl": 86400000})"));
  const std::string target = "/api/exchanges/%2F/prices/events?token=" + std::string(grant.at("token").as_string());

  const Address address = address_at_port(broker, broker.http_port());
  std::deque<EventReader> readers;
  Figures figures = memory_per_client(broker, scale, [&] {
    const std::string_view snapshot = readers.emplace_back(address, target).read_through("snapshot-end");
    for (std::size_t key = 0; key < keys; ++key) {
      if (snapshot.find(routing_key(key)) == std::string_view::npos)
        throw std::runtime_error(fmt::format("a snapshot lacks {}", routing_key(key)));
    }
  });
  set_value(keys);
  for (EventReader& reader : readers) reader.read_through(routing_key(keys));
  return figures;
}

}  // namespace

std::vector<Scenario> idle_client_scenarios() {
  return {
      {"many-mqtt-clients",
       "Connects idle MQTT clients, each with a subscription",
       idle_devices<true>,
       {10'000, 5},
       true},
      {"many-mqtt-sessions", "The same with persistent sessions", idle_devices<false>, {10'000, 5}, true},
      {"many-event-streams",
       "Opens idle event streams, each with a snapshot of 10 keys",
       idle_event_readers,
       {10'000, 5}},
  };
}

}  // namespace leveret::perf
