#include "bench/perf/driver.h"
#include "bench/perf/last_values.h"
#include "bench/perf/slow_subscriber.h"
#include "bench/perf/stage.h"
#include "bench/perf/streams.h"
#include "protocol/properties.h"

namespace leveret::perf {
namespace {

using namespace protocol;

class AmqpPublisher final : public ClientOf<AmqpPublisher, Link> {
 public:
  AmqpPublisher(const RunContext& run, Publisher& publisher) : ClientOf(run.address), publisher_(publisher) {
    if (run.workload.unconfirmed > 0) link().call<ConfirmSelectOk>(ConfirmSelect{});
  }

  void on_confirm(std::uint64_t tag, bool multiple) { publisher_.confirm(tag, multiple, read_time()); }
  static void on_delivery(std::uint64_t, std::string_view) { throw std::runtime_error("a publisher got a delivery"); }

 private:
  Publisher& publisher_;
};

class AmqpSubscriber final : public ClientOf<AmqpSubscriber, Link> {
 public:
  AmqpSubscriber(const RunContext& run, const Stage& stage, const KeyNames& names, Subscriber& subscriber)
      : ClientOf(run.address),
        subscriber_(subscriber),
        acknowledges_(run.workload.prefetch > 0),
        acknowledges_each_(acknowledges_ && run.workload.acknowledges_each) {
    const Workload& workload = run.workload;
    const std::string queue =
        workload.groups == 0
            ? stage.queues()[subscriber.index()]
            : bind_own_queue(stage, names.group_pattern(subscriber.index() % workload.groups, "#"), workload);
    if (acknowledges_) link().call<BasicQosOk>(BasicQos{.prefetch_count = workload.prefetch});
    link().call<BasicConsumeOk>(BasicConsume{.queue = queue, .consumer_tag = "perf", .no_ack = !acknowledges_});
  }

  // Acknowledges all that one read brought with one frame.
  void take_events(Clock::time_point now) override {
    ClientOf::take_events(now);
    if (acknowledges_ && last_tag_ != 0) link().send(BasicAck{std::exchange(last_tag_, 0), true});
  }

  void on_delivery(std::uint64_t tag, std::string_view body) {
    subscriber_.take(body, read_time());
    settle(tag);
  }
  void on_body_part(std::uint64_t tag, std::string_view part, std::uint64_t body_size) {
    if (subscriber_.take_part(part, body_size, read_time())) settle(tag);
  }
  static void on_confirm(std::uint64_t, bool) { throw std::runtime_error("a consumer got a confirm"); }

 private:
  std::string bind_own_queue(const Stage& stage, const std::string& pattern, const Workload& workload) {
    const Table arguments = Table::build([&](FieldWriter& out) {
      if (workload.groups_conflate) out.name("x-conflate").boolean(true);
    });
    std::string queue(
        link().call<QueueDeclareOk>(QueueDeclare{.exclusive = true, .arguments = arguments.view()}).queue);
    link().call<QueueBindOk>(QueueBind{.queue = queue, .exchange = stage.exchange(), .routing_key = pattern});
    return queue;
  }

  void settle(std::uint64_t tag) {
    if (acknowledges_each_) {
      link().send(BasicAck{tag, false});
    } else {
      last_tag_ = tag;
    }
  }

  Subscriber& subscriber_;
  bool acknowledges_;
  bool acknowledges_each_;
  std::uint64_t last_tag_ = 0;
};

class AmqpDriver final : public Driver {
 public:
  explicit AmqpDriver(const RunContext& run)
      : run_(run), stage_(run.address, run.workload), names_{.groups = run.workload.groups} {}

  [[nodiscard]] std::string broker_name() const override { return stage_.broker_name(); }
  [[nodiscard]] const KeyNames& key_names() const override { return names_; }

  [[nodiscard]] MessageTemplate message(const Publisher&) const override {
    Properties properties;
    if (run_.workload.persistent) properties.set(Property::delivery_mode, "\2");
    Buffer encoded;
    properties.write(encoded);
    return {names_, run_.payload, [&](Buffer& out, std::string_view key, std::string_view body) {
              write_method(out, Link::channel, BasicPublish{0, stage_.exchange(), key});
              write_content_header(out, Link::channel, body.size(), encoded.view());
              write_body(out, Link::channel, body, stage_.frame_max());
            }};
  }

  [[nodiscard]] std::unique_ptr<Client> connect(Publisher& publisher) override {
    return std::make_unique<AmqpPublisher>(run_, publisher);
  }
  [[nodiscard]] std::unique_ptr<Client> connect(Subscriber& subscriber) override {
    return std::make_unique<AmqpSubscriber>(run_, stage_, names_, subscriber);
  }

  void add_own_clients(Poller& poller) override {
    for (const std::string& queue : stage_.conflating_queues()) {
      poller.add(slow_subscribers_.emplace_back(run_.address, queue, run_.payload,
                                                Board(run_.publishers, run_.workload.keys)));
    }
  }
  void pace(Clock::time_point now) override {
    for (SlowSubscriber& subscriber : slow_subscribers_) subscriber.pace(now);
  }

  [[nodiscard]] SnapshotResult read_snapshot(Board& board) const override {
    return perf::read_snapshot(run_.address, stage_.exchange(), run_.payload, board, run_.workload.keys);
  }

  void finish(Result& result, const std::atomic<bool>& interrupted) override {
    const auto& [address, workload, payload, publishers] = run_;
    for (SlowSubscriber& subscriber : slow_subscribers_) {
      result.conflated_deliveries += subscriber.received();
      subscriber.catch_up();
      subscriber.close();
    }
    if (workload.is_cache())
      result.last_values_checked = check_last_values(address, stage_.exchange(), names_, payload, publishers);
    if (workload.history > 0)
      result.history_checked = check_histories(address, stage_.exchange(), payload, publishers, workload.history);
    if (workload.rereads_stream()) {
      const Stopwatch stopwatch(workload.broker_process);
      result.completed = reread_stream(address, workload, stage_.queues().front(), payload, publishers, interrupted);
      result.times = stopwatch.elapsed();
    } else if (workload.is_stream()) {
      result.stream_checked = check_stream(address, workload, stage_.queues().front(), payload, publishers);
    }
  }

 private:
  RunContext run_;
  Stage stage_;
  KeyNames names_;
  std::deque<SlowSubscriber> slow_subscribers_;
};

}  // namespace

std::unique_ptr<Driver> make_amqp_driver(const RunContext& run) { return std::make_unique<AmqpDriver>(run); }

}  // namespace leveret::perf
