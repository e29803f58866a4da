#include "bench/perf/driver.h"
#include "bench/perf/mqtt_link.h"
#include "bench/perf/mqtt_retained.h"
#include "bench/perf/subscriptions.h"

namespace leveret::perf {
namespace {

// Requires PUBACKs in order, as the protocol does.
class MqttPublisher final : public ClientOf<MqttPublisher, MqttLink> {
 public:
  MqttPublisher(const RunContext& run, const KeyNames& names, Publisher& publisher)
      : ClientOf(run.address, fmt::format("{}pub{}", names.first_word, publisher.index())), publisher_(publisher) {}

  void on_puback(std::uint16_t packet_id) {
    if (packet_id != MessageTemplate::packet_id_of(publisher_.settled()))
      throw std::runtime_error("a publish was acknowledged twice or out of order, or was never made");
    publisher_.confirm_oldest(read_time());
  }

 private:
  Publisher& publisher_;
};

class MqttSubscriber final : public ClientOf<MqttSubscriber, MqttLink> {
 public:
  MqttSubscriber(const RunContext& run, const KeyNames& names, Subscriber& subscriber)
      : ClientOf(run.address, fmt::format("{}sub{}", names.first_word, subscriber.index())),
        subscriber_(subscriber),
        qos_(run.workload.qos) {
    for (const std::string& filter : subscriptions(run.workload, names, subscriber.index(), "#"))
      link().subscribe(filter, qos_);
  }

  void on_message(const MqttMessage& message) {
    if (message.qos != qos_) throw std::runtime_error("a message came at another QoS");
    subscriber_.take(message.payload, read_time());
    if (qos_ > 0) link().acknowledge(message.packet_id);
  }

 private:
  Subscriber& subscriber_;
  unsigned qos_;
};

// A cache is retained messages, and a confirm is a PUBACK.
class MqttDriver final : public Driver {
 public:
  explicit MqttDriver(const RunContext& run) : run_(run), names_(KeyNames::unique('/', run.workload.groups)) {
    if (run.workload.unconfirmed > 65'535) throw std::runtime_error("MQTT allows at most 65,535 unconfirmed messages");
  }

  // An MQTT broker does not give its name.
  [[nodiscard]] std::string broker_name() const override {
    return fmt::format("{}:{}", run_.address.host, run_.address.port);
  }
  [[nodiscard]] const KeyNames& key_names() const override { return names_; }

  [[nodiscard]] MessageTemplate message(const Publisher&) const override {
    const bool is_confirmed = run_.workload.unconfirmed > 0;
    const auto encode = [&](protocol::Buffer& out, std::string_view key, std::string_view body) {
      write_mqtt_publish(out, {key, body, is_confirmed ? 1U : 0U, run_.workload.is_cache()});
    };
    return {names_, run_.payload, encode, is_confirmed};
  }

  [[nodiscard]] std::unique_ptr<Client> connect(Publisher& publisher) override {
    return std::make_unique<MqttPublisher>(run_, names_, publisher);
  }
  [[nodiscard]] std::unique_ptr<Client> connect(Subscriber& subscriber) override {
    return std::make_unique<MqttSubscriber>(run_, names_, subscriber);
  }

  // A broker may send only a few messages ahead of a subscriber's PUBACKs, so those must not wait.
  [[nodiscard]] bool may_trickle() const override { return run_.workload.qos == 0; }

  void finish(Result& result, const std::atomic<bool>&) override {
    if (!run_.workload.is_cache()) return;
    result.last_values_checked = check_retained(run_.address, names_, run_.payload, run_.publishers);
    clear_retained(run_.address, names_, run_.publishers);
  }

 private:
  RunContext run_;
  KeyNames names_;
};

}  // namespace

std::unique_ptr<Driver> make_mqtt_driver(const RunContext& run) { return std::make_unique<MqttDriver>(run); }

}  // namespace leveret::perf
