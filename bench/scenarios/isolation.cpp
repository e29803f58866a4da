#include <array>
#include <list>
#include <thread>

#include "bench/perf/probe.h"
#include "bench/perf/traffic.h"
#include "bench/scenarios/api.h"
#include "bench/scenarios/scenario.h"

namespace leveret::perf {
namespace {

using namespace protocol;

enum class AfterRefusal : std::uint8_t { reopen_channel, reconnect };

// A client that publishes to the exchange "x" as fast as its socket allows, each message with a new key, and starts
// again at once whenever the limit refuses it.
class Flooder {
 public:
  Flooder(Address address, std::string limit, AfterRefusal after)
      : address_(std::move(address)), limit_(std::move(limit)), after_(after) {}
  Flooder(const Flooder&) = delete;
  Flooder& operator=(const Flooder&) = delete;
  ~Flooder() { stop(); }

  void await_refusal() {
    while (refusals_ == 0 && done_.wait_for(std::chrono::milliseconds(1)) == std::future_status::timeout) continue;
  }
  void stop() { running_ = false; }
  // Requires stop(). Returns how often it was refused.
  std::uint64_t finish() {
    done_.get();
    return refusals_;
  }

 private:
  void run() {
    for (std::optional<Link> link; running_; ++refusals_) {
      if (link && after_ == AfterRefusal::reopen_channel) {
        link->send(ChannelCloseOk{});
        link->call<ChannelOpenOk>(ChannelOpen{});
      } else {
        link.emplace(address_);
      }
      try {
        publish_until_refused(*link);
      } catch (const Refusal& refusal) {
        if (std::string_view(refusal.what()).find(limit_) == std::string_view::npos) throw;
      }
    }
  }

  [[noreturn]] static void publish_until_refused(Link& link) {
    static std::atomic<std::uint64_t> next_key = 0;
    link.call<ConfirmSelectOk>(ConfirmSelect{});
    Batch batch{.exchange = "x"};
    const std::string body(batch.body_bytes, 'x');
    for (Counter counter;; link.take_events(counter)) {
      while (link.output().size() < 64U << 10U) {
        batch.queue = std::to_string(next_key++);
        append_publish(link, batch, body);
      }
      link.write();
      if (link.output().empty()) {
        link.read();
      } else {
        link.wait();
      }
    }
  }

  const Address address_;
  const std::string limit_;
  const AfterRefusal after_;
  std::atomic<bool> running_ = true;
  std::atomic<std::uint64_t> refusals_ = 0;
  std::future<void> done_ = std::async(std::launch::async, &Flooder::run, this);
};

struct Phase {
  const char* name;
  std::optional<AfterRefusal> flood;
  Histogram delivery{};
  Histogram synced_confirm{};
  std::uint64_t refusals = 0;
};

void measure(Phase& phase, const OwnBroker& broker, const Address& noisy, const std::string& limit,
             const Scale& scale) {
  std::list<Flooder> flooders;
  while (phase.flood && flooders.size() < scale.count) flooders.emplace_back(noisy, limit, *phase.flood);
  for (Flooder& flooder : flooders) flooder.await_refusal();
  Probe delivered(broker.address(), Probe::Trip::to_delivery);
  Probe synced(broker.address(), Probe::Trip::to_synced_confirm);
  std::this_thread::sleep_for(std::chrono::duration<double>(scale.seconds));
  phase.delivery.add(delivered.finish());
  phase.synced_confirm.add(synced.finish());
  for (Flooder& flooder : flooders) flooder.stop();
  for (Flooder& flooder : flooders) phase.refusals += flooder.finish();
}

// The phases take turns, so that a change in the machine's own noise falls on all of them.
Figures beside_limit(OwnBroker& broker, const Scale& scale, const std::string& limit, std::uint64_t value,
                     std::string_view exchange_type) {
  constexpr int rounds = 5;
  call_api(broker, "PUT", "/vhosts/noisy", "{}");
  call_api(broker, "PUT", "/vhost-limits/noisy/" + limit, fmt::format(R"({{"value": {}}})", value));
  Address noisy = broker.address();
  noisy.virtual_host = "noisy";
  Link link(noisy);
  link.call<ExchangeDeclareOk>(ExchangeDeclare{.exchange = "x", .type = exchange_type, .durable = true});
  declare_queue(link, "q");
  link.call<QueueBindOk>(QueueBind{.queue = "q", .exchange = "x"});
  Phase filling{"filling", AfterRefusal::reopen_channel};
  measure(filling, broker, noisy, limit, {scale.count, 0});
  broker.await_idle();

  std::array phases{Phase{"quiet", std::nullopt}, Phase{"reopening", AfterRefusal::reopen_channel},
                    Phase{"reconnecting", AfterRefusal::reconnect}};
  for (int round = 0; round < rounds; ++round) {
    for (Phase& phase : phases) measure(phase, broker, noisy, limit, {scale.count, scale.seconds / rounds});
  }
  Figures figures;
  for (const Phase& phase : phases) {
    if (phase.flood) figures.emplace_back(fmt::format("{}_refusals", phase.name), phase.refusals);
    for (const auto& [trip, times] :
         {std::pair("delivery", &Phase::delivery), std::pair("synced_confirm", &Phase::synced_confirm)}) {
      const double p99 = (phase.*times).microseconds_at(0.99);
      figures.emplace_back(fmt::format("{}_{}_us_p99", phase.name, trip), p99);
      if (phase.flood)
        figures.emplace_back(fmt::format("{}_{}_ratio", phase.name, trip),
                             p99 / (phases.front().*times).microseconds_at(0.99));
    }
  }
  return figures;
}

Figures beside_stored_limit(OwnBroker& broker, const Scale& scale) {
  return beside_limit(broker, scale, "max-stored-bytes", 20'000'000, "fanout");
}

Figures beside_key_limit(OwnBroker& broker, const Scale& scale) {
  return beside_limit(broker, scale, "max-cached-keys", 100'000, "x-lvc");
}

}  // namespace

std::vector<Scenario> isolation_scenarios() {
  return {
      {"beside-stored-limit",
       "Round trips while --count clients flood another virtual host past its max-stored-bytes",
       beside_stored_limit,
       {4, 10}},
      {"beside-key-limit", "The same, past its max-cached-keys", beside_key_limit, {4, 10}},
  };
}

}  // namespace leveret::perf
