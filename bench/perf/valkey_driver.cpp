#include <tuple>

#include "bench/perf/driver.h"
#include "bench/perf/resp_link.h"
#include "bench/perf/subscriptions.h"

namespace leveret::perf {
namespace {

// A message is confirmed by the reply to its PUBLISH, which is its last command, and the only one to give an integer.
class ValkeyPublisher final : public ClientOf<ValkeyPublisher, RespLink> {
 public:
  ValkeyPublisher(const RunContext& run, Publisher& publisher) : ClientOf(run.address), publisher_(publisher) {
    if (run.workload.unconfirmed == 0) link().send({"CLIENT", "REPLY", "OFF"});
  }

  void on_value(const RespValue& value) {
    if (value.type == RespValue::Type::integer) publisher_.confirm_oldest(read_time());
  }

 private:
  Publisher& publisher_;
};

class ValkeySubscriber final : public ClientOf<ValkeySubscriber, RespLink> {
 public:
  ValkeySubscriber(const RunContext& run, const KeyNames& names, Subscriber& subscriber)
      : ClientOf(run.address), subscriber_(subscriber) {
    for (const std::string& channel : subscriptions(run.workload, names, subscriber.index(), "*")) {
      link().send({channel.ends_with('*') ? "PSUBSCRIBE" : "SUBSCRIBE", channel});
      for (std::int64_t left = link().await().number; left > 0; --left) link().await();
    }
  }

  // A delivery is an array that ends with the body.
  void on_value(const RespValue& value) {
    if (value.type == RespValue::Type::array) {
      elements_left_ = value.number;
    } else if (--elements_left_ == 0) {
      subscriber_.take(value.text, read_time());
    }
  }

 private:
  Subscriber& subscriber_;
  std::int64_t elements_left_ = 0;
};

// Puts the values that MGET gives on a board.
class ValkeyReader final : public ClientOf<ValkeyReader, RespLink> {
 public:
  ValkeyReader(const RunContext& run, Board& board, std::size_t& answered)
      : ClientOf(run.address), payload_(run.payload), board_(board), answered_(answered) {}

  void on_value(const RespValue& value) {
    if (value.type != RespValue::Type::string) return;
    ++answered_;
    if (value.number >= 0) board_.apply(payload_.check(value.text));
  }

 private:
  const Payload& payload_;
  Board& board_;
  std::size_t& answered_;
};

// An update of a cache is a SET and a PUBLISH, and any other message is a PUBLISH.
class ValkeyDriver final : public Driver {
 public:
  explicit ValkeyDriver(const RunContext& run)
      : run_(run), names_(KeyNames::unique('.', run.workload.groups)), link_(run.address) {
    link_.send({"INFO", "server"});
    const std::string_view info = link_.await().text;
    const std::string_view version = text_after(info, "valkey_version:", "\r");
    name_ = version.empty() ? fmt::format("Redis {}", text_after(info, "redis_version:", "\r"))
                            : fmt::format("Valkey {}", version);
  }
  ~ValkeyDriver() override {
    try {
      if (run_.workload.is_cache()) delete_keys();
    } catch (const std::exception& error) {
      std::fprintf(stderr, "leveret-perf: could not delete %s: %s\n", names_.every_key("*").c_str(), error.what());
    }
  }

  [[nodiscard]] std::string broker_name() const override { return name_; }
  [[nodiscard]] const KeyNames& key_names() const override { return names_; }

  [[nodiscard]] MessageTemplate message(const Publisher&) const override {
    return {names_, run_.payload, [&](protocol::Buffer& out, std::string_view key, std::string_view body) {
              if (run_.workload.is_cache()) write_resp_command(out, {"SET", key, body});
              write_resp_command(out, {"PUBLISH", key, body});
            }};
  }

  [[nodiscard]] std::unique_ptr<Client> connect(Publisher& publisher) override {
    return std::make_unique<ValkeyPublisher>(run_, publisher);
  }
  [[nodiscard]] std::unique_ptr<Client> connect(Subscriber& subscriber) override {
    return std::make_unique<ValkeySubscriber>(run_, names_, subscriber);
  }

  [[nodiscard]] SnapshotResult read_snapshot(Board& board) const override {
    const Clock::duration time = read_values(board);
    return whole_snapshot(board, run_.workload.keys, board.size(), time);
  }

  void finish(Result& result, const std::atomic<bool>&) override {
    result.syncs = setting("appendonly") == "yes" && setting("appendfsync") == "always";
    if (!run_.workload.is_cache()) return;
    Board board(run_.publishers, run_.workload.keys);
    std::ignore = read_values(board);
    board.require_current();
    result.last_values_checked = board.size();
  }

 private:
  static constexpr std::size_t batch_keys = 1000;

  void write_batch(protocol::Buffer& out, std::string_view command, std::size_t first_key) const {
    std::vector<std::string> keys(std::min(batch_keys, run_.workload.keys - first_key));
    std::vector<std::string_view> words{command};
    for (std::string& key : keys) words.emplace_back(key = names_.name(first_key++));
    write_resp_command(out, words);
  }

  // Returns the time from the first request to the last value. The server moves only tens of kilobytes for a connection
  // between two syncs, so one connection would take many times as long while publishers are at work.
  [[nodiscard]] Clock::duration read_values(Board& board) const {
    constexpr std::size_t connections = 32;
    std::size_t answered = 0;
    std::deque<ValkeyReader> readers;
    Poller poller;
    while (readers.size() < connections) poller.add(readers.emplace_back(run_, board, answered));
    for (std::size_t key = 0; key < run_.workload.keys; key += batch_keys)
      write_batch(readers[key / batch_keys % connections].transport().output(), "MGET", key);
    const Clock::time_point start = Clock::now();
    poller.exchange_until([&] { return answered >= run_.workload.keys; }, run_.address.patience);
    return Clock::now() - start;
  }

  void delete_keys() {
    for (std::size_t key = 0; key < run_.workload.keys; key += batch_keys) {
      write_batch(link_.output(), "DEL", key);
      link_.await();
    }
  }

  // Returns nothing if the server keeps its settings to itself.
  std::string setting(std::string_view name) {
    link_.send({"CONFIG", "GET", name});
    std::string value;
    try {
      for (std::int64_t left = link_.await().number; left > 0; --left) value = link_.await().text;
    } catch (const Refusal&) {
      return "";
    }
    return value;
  }

  RunContext run_;
  KeyNames names_;
  RespLink link_;
  std::string name_;
};

}  // namespace

std::unique_ptr<Driver> make_valkey_driver(const RunContext& run) { return std::make_unique<ValkeyDriver>(run); }

}  // namespace leveret::perf
