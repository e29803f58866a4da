#include "bench/perf/rounds.h"

#include <deque>

#include "bench/perf/floors.h"
#include "bench/perf/poller.h"
#include "bench/perf/stage.h"

namespace leveret::perf {
namespace {

using namespace protocol;

// What the connections of one load share.
struct RoundTally {
  Result result;
  std::size_t unfinished = 0;
  Clock::time_point end;
};

// Makes something and removes it, over and over, each request awaiting its reply. With an exchange that is a binding,
// and otherwise a queue.
class RoundClient final : public ClientOf<RoundClient, Link> {
 public:
  RoundClient(const Address& address, bool is_durable, RoundTally& tally)
      : ClientOf(address), is_durable_(is_durable), tally_(tally) {
    tally.result.broker = link().broker_name();
  }

  // With no queue, it declares an exclusive one.
  void bind_to(const std::string& exchange, const std::string& queue) {
    exchange_ = exchange;
    queue_ = queue.empty() ? link().call<QueueDeclareOk>(QueueDeclare{.exclusive = true}).queue : queue;
  }

  void start_round(Clock::time_point now) {
    began_ = now;
    ++tally_.unfinished;
    if (exchange_.empty())
      return request<QueueDeclareOk>(QueueDeclare{.durable = is_durable_, .exclusive = !is_durable_});
    key_ = std::to_string(rounds_++);
    request<QueueBindOk>(QueueBind{.queue = queue_, .exchange = exchange_, .routing_key = key_});
  }

  bool takes_reply(MethodId id, Reader& arguments) {
    if (id != std::exchange(awaited_, {})) return false;
    if (id == QueueDeclareOk::id) {
      request<QueueDeleteOk>(QueueDelete{.queue = read_method<QueueDeclareOk>(arguments).queue});
    } else if (id == QueueBindOk::id) {
      request<QueueUnbindOk>(QueueUnbind{.queue = queue_, .exchange = exchange_, .routing_key = key_});
    } else {
      end_round();
    }
    return true;
  }
  static void on_confirm(std::uint64_t, bool) { throw std::runtime_error("a confirm came with no publish"); }
  static void on_delivery(std::uint64_t, std::string_view) { throw std::runtime_error("a delivery came unasked"); }

 private:
  template <typename Reply>
  void request(const auto& method) {
    link().send(method);
    awaited_ = Reply::id;
  }

  void end_round() {
    --tally_.unfinished;
    ++tally_.result.completed;
    tally_.result.latency.record(read_time() - began_);
    if (read_time() < tally_.end) start_round(read_time());
  }

  bool is_durable_;
  RoundTally& tally_;
  std::string exchange_;
  std::string queue_;
  std::string key_;
  std::uint64_t rounds_ = 0;
  MethodId awaited_{};
  Clock::time_point began_;
};

// With no stage, the rounds are of queues.
Result make_and_remove(const Address& address, const Workload& workload, const Stage* stage) {
  RoundTally tally;
  std::deque<RoundClient> clients;
  Poller poller;
  for (std::size_t index = 0; index < workload.connections; ++index) {
    poller.add(clients.emplace_back(address, workload.persistent, tally));
    if (stage != nullptr) clients.back().bind_to(stage->exchange(), workload.persistent ? stage->queues()[index] : "");
  }
  const Stopwatch stopwatch(workload.broker_process);
  const Clock::time_point start = Clock::now();
  tally.end = start + std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(workload.seconds));
  for (RoundClient& client : clients) client.start_round(start);
  poller.exchange_until([&] { return tally.unfinished == 0; }, address.patience);
  tally.result.times = stopwatch.elapsed();
  for (RoundClient& client : clients) client.close();
  return std::move(tally.result);
}

Result bind_and_unbind(const Address& address, const Workload& workload) {
  const Stage stage(address, {.queues = workload.persistent ? workload.connections : 0});
  return make_and_remove(address, workload, &stage);
}

Result declare_and_delete(const Address& address, const Workload& workload) {
  return make_and_remove(address, workload, nullptr);
}

Result connect_and_close(const Address& address, const Workload& workload) {
  Link first(address);
  first.close();
  return repeat(workload, first.broker_name(), [&] { Link(address).close(); });
}

Workload rounds_of(const char* name, const char* description, std::size_t window = 0) {
  return {.name = name, .description = description, .publishers = 0, .persistent = true, .unconfirmed = window};
}

}  // namespace

Result repeat(const Workload& workload, const std::string& broker, const std::function<void()>& work) {
  Result result{.broker = broker};
  const Stopwatch stopwatch(workload.broker_process);
  const auto end = Clock::now() + std::chrono::duration<double>(workload.seconds);
  for (Clock::time_point now = Clock::now(); result.completed == 0 || now < end; ++result.completed) {
    work();
    const Clock::time_point began = std::exchange(now, Clock::now());
    result.latency.record(now - began);
  }
  result.times = stopwatch.elapsed();
  return result;
}

std::vector<Rounds> round_loads() {
  return {
      {rounds_of("bindings", "Binds a queue and unbinds it"), bind_and_unbind, true},
      {rounds_of("queues", "Declares a queue and deletes it"), declare_and_delete, true},
      {rounds_of("connections", "Opens a connection and a channel, and closes them"), connect_and_close},
      {rounds_of("syncs", "Appends to a temporary file and syncs it, twice; needs no broker"), sync_twice},
      {rounds_of("sync-window", "Appends a window of messages to a temporary file and syncs it; needs no broker", 200),
       sync_each_window},
  };
}

}  // namespace leveret::perf
