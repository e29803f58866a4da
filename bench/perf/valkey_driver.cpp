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
    RespLink link(run_.address);
    const Clock::time_point start = Clock::now();
    scan(link, "MGET", [&] { apply_values(link, board); });
    return whole_snapshot(board, run_.workload.keys, board.size(), Clock::now() - start);
  }

  void finish(Result& result, const std::atomic<bool>&) override {
    result.syncs = setting("appendonly") == "yes" && setting("appendfsync") == "always";
    if (!run_.workload.is_cache()) return;
    Board board(run_.publishers, run_.workload.keys);
    RespLink link(run_.address);
    scan(link, "MGET", [&] { apply_values(link, board); });
    board.require_current();
    result.last_values_checked = board.size();
  }

 private:
  // Sends `command` with each batch of the run's keys, along with the request for the next batch.
  void scan(RespLink& link, std::string_view command, const std::function<void()>& read_reply) const {
    const std::string pattern = names_.every_key("*");
    const auto ask_from = [&](std::string_view cursor) {
      link.send({"SCAN", cursor, "MATCH", pattern, "COUNT", "20000"});
    };
    ask_from("0");
    for (bool has_more = true; has_more;) {
      link.await();
      const std::string cursor(link.await().text);
      std::vector<std::string> keys(static_cast<std::size_t>(link.await().number));
      for (std::string& key : keys) key = link.await().text;
      std::vector<std::string_view> words{command};
      words.insert(words.end(), keys.begin(), keys.end());
      if (!keys.empty()) link.send(words);
      has_more = cursor != "0";
      if (has_more) ask_from(cursor);
      if (!keys.empty()) read_reply();
    }
  }

  void apply_values(RespLink& link, Board& board) const {
    for (std::int64_t left = link.await().number; left > 0; --left) board.apply(run_.payload.check(link.await().text));
  }

  void delete_keys() {
    scan(link_, "DEL", [&] { link_.await(); });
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
