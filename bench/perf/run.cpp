#include "bench/perf/run.h"

#include <deque>
#include <fmt/core.h>
#include <future>
#include <limits>

#include "bench/perf/last_values.h"
#include "bench/perf/loss.h"
#include "bench/perf/mqtt_run.h"
#include "bench/perf/poller.h"
#include "bench/perf/progress.h"
#include "bench/perf/publisher.h"
#include "bench/perf/slow_subscriber.h"
#include "bench/perf/stage.h"
#include "bench/perf/streams.h"
#include "bench/perf/subscriber.h"

namespace leveret::perf {
namespace {

using Seconds = std::chrono::duration<double>;
constexpr std::uint64_t unlimited = std::numeric_limits<std::uint64_t>::max();

class Run {
 public:
  Run(const Address& address, const Workload& workload)
      : address_(address), workload_(workload), stage_(address, workload), payload_(workload.body_bytes) {
    for (const std::string& queue : workload.consumes ? stage_.queues() : std::vector<std::string>()) {
      subscribers_.emplace_back(address, workload, queue, payload_,
                                workload.counts_confirms() ? unreported_ : result_.latency);
    }
    for (const std::string& queue : stage_.conflating_queues()) {
      slow_subscribers_.emplace_back(address, queue, payload_, Board(publishers_, workload.keys));
    }
    for (std::size_t index = 0; index < workload.publishers; ++index) {
      publishers_.emplace_back(address, workload, stage_.exchange(), payload_, index,
                               workload.counts_confirms() ? result_.latency : unreported_);
    }
  }

  Result measure(const std::atomic<bool>& interrupted) {
    const Stopwatch stopwatch(workload_.broker_process);
    const Clock::time_point start = Clock::now();
    progress_ = Progress(start);
    for (Clock::time_point now = start;; now = Clock::now()) {
      seconds_ = Seconds(now - start).count();
      const bool publishing = !interrupted && goes_on();
      if (!publishing && is_drained()) break;
      watch_progress(now);
      for (SlowSubscriber& subscriber : slow_subscribers_) subscriber.pace(now);
      poller_.exchange_bytes(publishing && publish(now), [this](const auto& visit) { for_each_client(visit); });
    }
    result_.times = stopwatch.elapsed();
    require_every_message();
    if (snapshot_.valid()) result_.snapshot = snapshot_.get();
    for (SlowSubscriber& subscriber : slow_subscribers_) {
      result_.conflated_deliveries += subscriber.received();
      subscriber.catch_up();
    }
    for_each_client([](auto& client) { client.link().close(); });
    if (workload_.is_cache()) {
      result_.last_values_checked = check_last_values(address_, stage_.exchange(), payload_, publishers_);
    }
    if (workload_.history > 0)
      result_.history_checked = check_histories(address_, stage_.exchange(), payload_, publishers_, workload_.history);
    result_.broker = stage_.broker_name();
    result_.completed = completed();
    if (workload_.is_stream()) read_stream(interrupted);
    return std::move(result_);
  }

 private:
  void read_stream(const std::atomic<bool>& interrupted) {
    const std::string& stream = stage_.queues().front();
    if (workload_.rereads_stream()) {
      const Stopwatch stopwatch(workload_.broker_process);
      result_.completed = reread_stream(address_, workload_, stream, payload_, publishers_, interrupted);
      result_.times = stopwatch.elapsed();
    } else {
      result_.stream_checked = check_stream(address_, workload_, stream, payload_, publishers_);
    }
  }

  // A stream must keep every message for the check, so a timed run bounds the disk by ending early.
  [[nodiscard]] bool has_filled_stream() const {
    constexpr std::uint64_t most_bytes = 4'000'000'000;
    constexpr std::uint64_t overhead_bytes = 100;
    return workload_.is_stream() && result_.published * (workload_.body_bytes + overhead_bytes) >= most_bytes;
  }

  [[nodiscard]] bool goes_on() {
    if (!workload_.snapshot) {
      if (workload_.messages > 0) return result_.published < workload_.messages;
      return seconds_ < workload_.seconds && !has_filled_stream();
    }
    if (snapshot_.valid()) return snapshot_.wait_for(Seconds::zero()) != std::future_status::ready;
    if (std::ranges::all_of(publishers_, [](const Publisher& one) { return one.settled() >= one.key_count(); })) {
      snapshot_ = std::async(std::launch::async, read_snapshot, address_, stage_.exchange(), std::cref(payload_),
                             Board(publishers_, workload_.keys), workload_.keys);
    }
    return true;
  }

  void for_each_client(const auto& visit) {
    for (SlowSubscriber& subscriber : slow_subscribers_) visit(subscriber);
    for (Subscriber& subscriber : subscribers_) visit(subscriber);
    for (Publisher& publisher : publishers_) visit(publisher);
  }

  [[nodiscard]] std::uint64_t settled() const {
    std::uint64_t count = 0;
    for (const Publisher& publisher : publishers_) count += publisher.settled();
    return count;
  }
  [[nodiscard]] std::uint64_t in_flight() const {
    std::uint64_t fewest = result_.published;
    for (const Subscriber& subscriber : subscribers_) fewest = std::min(fewest, subscriber.received());
    return result_.published - fewest;
  }
  [[nodiscard]] std::uint64_t completed() const {
    std::uint64_t count = 0;
    for (const Subscriber& subscriber : subscribers_) count += subscriber.received();
    return workload_.counts_confirms() ? settled() : count;
  }
  [[nodiscard]] bool is_drained() const { return in_flight() == 0 && settled() == result_.published; }

  // True if anything was published.
  bool publish(Clock::time_point now) {
    std::uint64_t allowed =
        workload_.messages > 0 && !workload_.snapshot ? workload_.messages - result_.published : unlimited;
    if (workload_.in_flight > 0) allowed = std::min(allowed, workload_.in_flight - in_flight());
    const std::uint64_t before = result_.published;
    const std::uint64_t share = allowed / publishers_.size() + (allowed % publishers_.size() != 0 ? 1 : 0);
    for (Publisher& publisher : publishers_) {
      result_.published += publisher.publish(std::min(share, allowed - (result_.published - before)), now);
      publisher.link().write();
    }
    return result_.published != before;
  }

  void watch_progress(Clock::time_point now) {
    if (!progress_.is_due(now)) return;
    if (progress_.report(now, completed()) < address_.patience + Seconds(workload_.delay_ms / 1000.0)) return;
    if (const std::uint64_t unconfirmed = result_.published - settled(); unconfirmed > 0) {
      throw std::runtime_error(fmt::format("{} of {} messages were not confirmed in {} s", unconfirmed,
                                           result_.published, address_.patience.count()));
    }
    require_every_message();
    throw std::runtime_error(fmt::format("the run made no progress for {} s", address_.patience.count()));
  }

  // Once nothing more is going to come. Each queue's copy counts as a message.
  void require_every_message() const {
    std::uint64_t lost = 0;
    for (const Subscriber& subscriber : subscribers_)
      lost += subscriber.lost() + (result_.published - subscriber.received());
    if (lost > 0) throw Loss("messages", lost, result_.published * subscribers_.size());
  }

  const Address& address_;
  const Workload& workload_;
  Stage stage_;
  Payload payload_;
  Result result_;
  Histogram unreported_;
  std::deque<Subscriber> subscribers_;
  std::deque<Publisher> publishers_;
  std::deque<SlowSubscriber> slow_subscribers_;
  std::future<SnapshotResult> snapshot_;
  Poller poller_;
  Progress progress_;
  double seconds_ = 0;
};

}  // namespace

Result run(const Address& address, const Workload& workload, const std::atomic<bool>& interrupted) {
  if (workload.is_mqtt) return run_mqtt(address, workload, interrupted);
  return Run(address, workload).measure(interrupted);
}

}  // namespace leveret::perf
