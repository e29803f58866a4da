#include "bench/perf/run.h"

#include <deque>
#include <fmt/core.h>
#include <future>
#include <limits>
#include <thread>

#include "bench/perf/driver.h"
#include "bench/perf/loss.h"
#include "bench/perf/progress.h"

namespace leveret::perf {
namespace {

using Seconds = std::chrono::duration<double>;
constexpr std::uint64_t unlimited = std::numeric_limits<std::uint64_t>::max();

std::uint64_t divide_rounding_up(std::uint64_t count, std::uint64_t parts) {
  return count / parts + (count % parts != 0 ? 1 : 0);
}

std::unique_ptr<Driver> make_driver(const RunContext& run) {
  if (run.workload.is_bare) return make_relay_driver(run);
  if (run.address.protocol == Protocol::mqtt) return make_mqtt_driver(run);
  if (run.address.protocol == Protocol::nats) return make_nats_driver(run);
  if (run.address.protocol == Protocol::valkey) return make_valkey_driver(run);
  return make_amqp_driver(run);
}

class Run {
 public:
  Run(const Address& address, const Workload& workload)
      : address_(address),
        workload_(workload),
        payload_(workload.body_bytes),
        driver_(make_driver({address, workload, payload_, publishers_})) {
    const bool times_confirms = workload.counts_confirms();
    for (std::size_t index = 0; index < workload.queues && workload.consumes; ++index) {
      subscribers_.emplace_back(workload, index, payload_, publishers_, times_confirms ? unreported_ : result_.latency);
      poller_.add(*subscribing_clients_.emplace_back(driver_->connect(subscribers_.back())));
    }
    driver_->add_own_clients(poller_);
    for (std::size_t index = 0; index < workload.publishers; ++index) {
      publishers_.emplace_back(workload, driver_->key_names(), index, times_confirms ? result_.latency : unreported_);
      messages_.push_back(driver_->message(publishers_.back()));
      poller_.add(*publishing_clients_.emplace_back(driver_->connect(publishers_.back())));
    }
  }

  Result measure(const std::atomic<bool>& interrupted) {
    const Stopwatch stopwatch(driver_->broker_process(workload_.broker_process));
    const Clock::time_point start = Clock::now();
    progress_ = Progress(start);
    for (Clock::time_point now = start;; now = Clock::now()) {
      const bool publishing = !interrupted && goes_on(now - start);
      if (!publishing && is_drained()) break;
      watch_progress(now);
      driver_->pace(now);
      exchange_bytes(publishing && publish(now));
    }
    result_.times = stopwatch.elapsed();
    require_every_message();
    if (snapshot_.valid()) result_.snapshot = snapshot_.get();
    for (const auto& client : subscribing_clients_) client->close();
    for (const auto& client : publishing_clients_) client->close();
    result_.broker = driver_->broker_name();
    result_.completed = completed();
    driver_->finish(result_, interrupted);
    return std::move(result_);
  }

 private:
  // A stream must keep every message for the check, so a timed run bounds the disk by ending early.
  [[nodiscard]] bool has_filled_stream() const {
    constexpr std::uint64_t most_bytes = 4'000'000'000;
    constexpr std::uint64_t overhead_bytes = 100;
    return workload_.is_stream() && result_.published * (workload_.body_bytes + overhead_bytes) >= most_bytes;
  }

  [[nodiscard]] bool goes_on(Seconds elapsed) {
    if (!workload_.snapshot) {
      if (workload_.messages > 0) return result_.published < workload_.messages;
      return elapsed.count() < workload_.seconds && !has_filled_stream();
    }
    if (snapshot_.valid()) return snapshot_.wait_for(Seconds::zero()) != std::future_status::ready;
    if (std::ranges::all_of(publishers_, [](const Publisher& one) { return one.settled() >= one.key_count(); })) {
      snapshot_ = std::async(std::launch::async, [this] {
        Board board(publishers_, workload_.keys);
        return driver_->read_snapshot(board);
      });
    }
    return true;
  }

  [[nodiscard]] std::uint64_t settled() const {
    std::uint64_t count = 0;
    for (const Publisher& publisher : publishers_) count += publisher.settled();
    return count;
  }
  [[nodiscard]] std::uint64_t deliveries() const {
    std::uint64_t count = 0;
    for (const Subscriber& subscriber : subscribers_) count += subscriber.deliveries();
    return count;
  }
  [[nodiscard]] std::uint64_t completed() const { return workload_.counts_confirms() ? settled() : deliveries(); }

  // Returns how many subscribers each message is for.
  [[nodiscard]] std::uint64_t copies() const {
    return subscribers_.size() / std::max<std::size_t>(workload_.groups, 1);
  }
  [[nodiscard]] std::uint64_t copies_in_flight() const {
    std::uint64_t count = result_.published * copies();
    for (const Subscriber& subscriber : subscribers_) count -= subscriber.accounted();
    return count;
  }
  [[nodiscard]] std::uint64_t in_flight() const {
    if (workload_.groups > 0) return divide_rounding_up(copies_in_flight(), copies());
    std::uint64_t fewest = result_.published;
    for (const Subscriber& subscriber : subscribers_) fewest = std::min(fewest, subscriber.accounted());
    return result_.published - fewest;
  }
  [[nodiscard]] bool is_drained() const { return in_flight() == 0 && settled() == result_.published; }

  // Returns whether anything was published. Publishers take turns at going first, and each takes all the room that it
  // can, since a write for each of a few messages would cost more than the messages.
  bool publish(Clock::time_point now) {
    const std::uint64_t left =
        workload_.messages > 0 && !workload_.snapshot ? workload_.messages - result_.published : unlimited;
    const std::uint64_t share = divide_rounding_up(left, publishers_.size());
    std::uint64_t room = workload_.in_flight > 0 ? workload_.in_flight - in_flight() : unlimited;
    if (workload_.groups > 0 && room < std::min(workload_.unconfirmed, workload_.in_flight)) return false;
    room = std::min(room, left);
    std::uint64_t count = 0;
    for (std::size_t turn = 0; turn < publishers_.size() && count < room; ++turn) {
      Transport& transport = publishing_clients_[next_publisher_]->transport();
      const std::uint64_t added = publishers_[next_publisher_].publish(transport, messages_[next_publisher_],
                                                                       std::min(share, room - count), now);
      if (added > 0) transport.write();
      count += added;
      if (++next_publisher_ == publishers_.size()) next_publisher_ = 0;
    }
    result_.published += count;
    return count > 0;
  }

  // A broker that writes each packet by itself would pay for waking this thread each time, and lose a processor to it.
  // Such a broker has far more than a millisecond's work in hand while a thousand messages are outstanding.
  void exchange_bytes(bool has_more_to_publish) {
    constexpr std::uint64_t few_packets_a_read = 4;
    constexpr std::uint64_t many_outstanding = 1000;
    const bool may_rest = driver_->may_trickle();
    const std::uint64_t before = may_rest ? completed() : 0;
    const std::size_t reads = poller_.exchange_bytes(!has_more_to_publish);
    if (may_rest && completed() - before < few_packets_a_read * reads &&
        std::max(copies_in_flight(), result_.published - settled()) >= many_outstanding) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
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

  // Requires: nothing more is going to come. Each subscriber's copy counts as a message.
  void require_every_message() const {
    const std::uint64_t due = result_.published * copies();
    const bool may_skip = workload_.groups_conflate && address_.protocol == Protocol::amqp;
    if (const std::uint64_t lost = may_skip ? copies_in_flight() : due - deliveries(); lost > 0)
      throw Loss("messages", lost, due);
  }

  const Address& address_;
  const Workload& workload_;
  Payload payload_;
  Result result_;
  Histogram unreported_;
  std::deque<Publisher> publishers_;
  std::deque<Subscriber> subscribers_;
  std::unique_ptr<Driver> driver_;
  std::vector<MessageTemplate> messages_;  // By publisher.
  std::vector<std::unique_ptr<Client>> subscribing_clients_;
  std::vector<std::unique_ptr<Client>> publishing_clients_;
  std::size_t next_publisher_ = 0;
  std::future<SnapshotResult> snapshot_;
  Poller poller_;
  Progress progress_;
};

}  // namespace

Result run(const Address& address, const Workload& workload, const std::atomic<bool>& interrupted) {
  workload.require_possible(address.protocol == Protocol::amqp);
  return Run(address, workload).measure(interrupted);
}

}  // namespace leveret::perf
