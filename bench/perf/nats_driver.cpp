#include "bench/perf/driver.h"
#include "bench/perf/nats_bucket.h"
#include "bench/perf/nats_link.h"
#include "bench/perf/subscriptions.h"

namespace leveret::perf {
namespace {

// A bucket answers one connection's puts in order, so they can share a reply subject.
class NatsPublisher final : public ClientOf<NatsPublisher, NatsLink> {
 public:
  // With no `inbox`, it gets no answers.
  NatsPublisher(const Address& address, std::string_view inbox, Publisher& publisher)
      : ClientOf(address), publisher_(publisher) {
    if (!inbox.empty()) link().subscribe(inbox);
  }

  void on_message(std::string_view answer) {
    require_jetstream_success(answer);
    publisher_.confirm_oldest(read_time());
  }

 private:
  Publisher& publisher_;
};

class NatsSubscriber final : public ClientOf<NatsSubscriber, NatsLink> {
 public:
  NatsSubscriber(const RunContext& run, const KeyNames& names, Subscriber& subscriber)
      : ClientOf(run.address), subscriber_(subscriber) {
    for (const std::string& subject : subscriptions(run.workload, names, subscriber.index(), ">"))
      link().subscribe(subject);
  }

  void on_message(std::string_view body) { subscriber_.take(body, read_time()); }

 private:
  Subscriber& subscriber_;
};

// An update of a cache is a put into a key-value bucket, and any other message is core NATS. A subscriber is always a
// plain subscription, which costs the server less than a watcher.
class NatsDriver final : public Driver {
 public:
  explicit NatsDriver(const RunContext& run)
      : run_(run),
        names_(KeyNames::unique('.', run.workload.groups)),
        inbox_("_INBOX." + names_.first_word),
        name_(fmt::format("NATS {}", text_after(NatsLink(run.address).info(), R"("version":")", "\""))) {
    if (run.workload.is_cache()) {
      bucket_ = std::make_unique<NatsBucket>(run.address, names_.first_word);
      names_.first_word.insert(0, "$KV.");
    } else if (run.workload.unconfirmed > 0) {
      throw std::runtime_error("core NATS has no confirms");
    }
  }

  [[nodiscard]] std::string broker_name() const override { return name_; }
  [[nodiscard]] const KeyNames& key_names() const override { return names_; }

  [[nodiscard]] MessageTemplate message(const Publisher& publisher) const override {
    return {names_, run_.payload, [&](protocol::Buffer& out, std::string_view key, std::string_view body) {
              write_nats_publish(out, key, inbox_of(publisher), body);
            }};
  }

  [[nodiscard]] std::unique_ptr<Client> connect(Publisher& publisher) override {
    return std::make_unique<NatsPublisher>(run_.address, inbox_of(publisher), publisher);
  }
  [[nodiscard]] std::unique_ptr<Client> connect(Subscriber& subscriber) override {
    return std::make_unique<NatsSubscriber>(run_, names_, subscriber);
  }

  // JetStream writes each acknowledgement by itself.
  [[nodiscard]] bool may_trickle() const override { return bucket_ != nullptr; }

  [[nodiscard]] SnapshotResult read_snapshot(Board& board) const override {
    const Clock::time_point start = Clock::now();
    const std::uint64_t deliveries = read_values(board, run_.workload.keys, "snapshot");
    return whole_snapshot(board, run_.workload.keys, deliveries, Clock::now() - start);
  }

  void finish(Result& result, const std::atomic<bool>&) override {
    if (!bucket_) return;
    Board board(run_.publishers, run_.workload.keys);
    read_values(board, bucket_->size(), "late");
    board.require_current();
    result.last_values_checked = board.size();
  }

 private:
  [[nodiscard]] std::string inbox_of(const Publisher& publisher) const {
    return run_.workload.unconfirmed == 0 ? "" : fmt::format("{}.{}", inbox_, publisher.index());
  }

  // Watches the bucket until `board` has `keys` values, or the server falls silent. Returns the number of deliveries.
  std::uint64_t read_values(Board& board, std::uint64_t keys, std::string_view role) const {
    const std::string subject = fmt::format("{}.{}", inbox_, role);
    NatsLink link(run_.address);
    link.subscribe(subject);
    bucket_->watch(subject);
    std::uint64_t deliveries = 0;
    try {
      for (; board.size() < keys; ++deliveries) board.apply(run_.payload.check(link.await_message()));
    } catch (const Silence&) {
      throw Loss("last values", keys - board.size(), keys);
    }
    return deliveries;
  }

  RunContext run_;
  KeyNames names_;
  std::string inbox_;
  std::string name_;
  std::unique_ptr<NatsBucket> bucket_;
};

}  // namespace

std::unique_ptr<Driver> make_nats_driver(const RunContext& run) { return std::make_unique<NatsDriver>(run); }

}  // namespace leveret::perf
