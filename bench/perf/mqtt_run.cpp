#include "bench/perf/mqtt_run.h"

#include <deque>
#include <fmt/core.h>
#include <limits>
#include <optional>
#include <thread>

#include "bench/perf/loss.h"
#include "bench/perf/mqtt_publisher.h"
#include "bench/perf/mqtt_retained.h"
#include "bench/perf/mqtt_subscriber.h"
#include "bench/perf/poller.h"
#include "bench/perf/progress.h"

namespace leveret::perf {
namespace {

class MqttRun {
 public:
  MqttRun(const Address& address, const Workload& workload)
      : address_(address), workload_(workload), payload_(workload.body_bytes) {
    if (!workload.counts_confirms()) subscriber_.emplace(address, workload, names_, payload_, result_.latency);
    for (std::size_t index = 0; index < workload.publishers; ++index)
      publishers_.emplace_back(address, workload, names_, payload_, index, subscriber_ ? unreported_ : result_.latency);
  }

  Result measure(const std::atomic<bool>& interrupted) {
    const Stopwatch stopwatch(workload_.broker_process);
    const Clock::time_point start = Clock::now();
    Progress progress(start);
    Poller poller;
    for (Clock::time_point now = start;; now = Clock::now()) {
      const bool publishing = !interrupted && goes_on(now - start);
      if (!publishing && in_flight() == 0 && settled() == result_.published) break;
      if (progress.is_due(now) && progress.report(now, completed()) >= address_.patience) give_up();
      const bool has_published = publishing && publish(now);
      const std::uint64_t before = completed();
      const std::size_t reads =
          poller.exchange_bytes(has_published, [this](const auto& visit) { for_each_client(visit); });
      rest_if_trickling(reads, completed() - before);
    }
    result_.times = stopwatch.elapsed();
    require_every_message();
    for_each_client([](auto& client) { client.link().close(); });
    if (!subscriber_) {
      result_.last_values_checked = check_retained(address_, names_, payload_, publishers_);
      clear_retained(address_, names_, publishers_);
    }
    // An MQTT broker does not give its name.
    result_.broker = fmt::format("{}:{}", address_.host, address_.port);
    result_.completed = completed();
    return std::move(result_);
  }

 private:
  void for_each_client(const auto& visit) {
    if (subscriber_) visit(*subscriber_);
    for (MqttPublisher& publisher : publishers_) visit(publisher);
  }

  [[nodiscard]] bool goes_on(std::chrono::duration<double> elapsed) const {
    return workload_.messages > 0 ? result_.published < workload_.messages : elapsed.count() < workload_.seconds;
  }
  [[nodiscard]] std::uint64_t settled() const {
    std::uint64_t count = 0;
    for (const MqttPublisher& publisher : publishers_) count += publisher.settled();
    return count;
  }
  [[nodiscard]] std::uint64_t completed() const { return subscriber_ ? subscriber_->arrivals().received() : settled(); }
  [[nodiscard]] std::uint64_t in_flight() const { return subscriber_ ? result_.published - completed() : 0; }

  // A broker that writes each packet by itself would pay for waking this thread each time, and lose a processor to it.
  // Such a broker has far more than a millisecond's work in hand while a thousand messages are outstanding.
  void rest_if_trickling(std::size_t reads, std::uint64_t packets) const {
    constexpr std::uint64_t few_packets_a_read = 4;
    constexpr std::uint64_t many_outstanding = 1000;
    // A broker may send only a few messages ahead of a subscriber's PUBACKs, so those must not wait.
    if (subscriber_ && workload_.qos > 0) return;
    if (packets < few_packets_a_read * reads && result_.published - completed() >= many_outstanding)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }

  // Returns whether anything was published.
  bool publish(Clock::time_point now) {
    std::uint64_t allowed = std::numeric_limits<std::uint64_t>::max();
    if (workload_.messages > 0) allowed = workload_.messages - result_.published;
    if (workload_.in_flight > 0) allowed = std::min(allowed, workload_.in_flight - in_flight());
    const std::uint64_t share = allowed / publishers_.size() + (allowed % publishers_.size() != 0 ? 1 : 0);
    std::uint64_t count = 0;
    for (MqttPublisher& publisher : publishers_) {
      count += publisher.publish(std::min(share, allowed - count), now);
      publisher.link().write();
    }
    result_.published += count;
    return count > 0;
  }

  [[noreturn]] void give_up() const {
    if (const std::uint64_t waiting = result_.published - settled(); waiting > 0) {
      throw std::runtime_error(fmt::format("{} of {} messages were not acknowledged in {} s", waiting,
                                           result_.published, address_.patience.count()));
    }
    require_every_message();
    throw std::runtime_error(fmt::format("the run made no progress for {} s", address_.patience.count()));
  }

  // Requires: nothing more is going to come.
  void require_every_message() const {
    const std::uint64_t lost = subscriber_ ? subscriber_->arrivals().lost() + in_flight() : 0;
    if (lost > 0) throw Loss("messages", lost, result_.published);
  }

  const Address& address_;
  const Workload& workload_;
  MqttNames names_;
  Payload payload_;
  Result result_;
  Histogram unreported_;
  std::optional<MqttSubscriber> subscriber_;
  std::deque<MqttPublisher> publishers_;
};

}  // namespace

Result run_mqtt(const Address& address, const Workload& workload, const std::atomic<bool>& interrupted) {
  return MqttRun(address, workload).measure(interrupted);
}

}  // namespace leveret::perf
