#include <fmt/core.h>
#include <gtest/gtest.h>
#include <random>
#include <rapidcheck/gtest.h>

#include "tests/model/reference.h"
#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

using reference::forever;

// No two queues dead-letter into the same one, since the order of simultaneous deaths in different queues is open. Nor
// does a newest-first queue have a backoff, since retries that fall due together return in slices.
const std::map<std::string, reference::Queue> layout{
    {"plain", {}},
    {"spilled", {.durable = false}},
    {"work", {.dead_letters_to = "wait"}},
    {"wait", {.ttl = 30, .dead_letters_to = "work"}},
    {"delay", {.dead_letters_to = "short"}},
    {"short", {.max_length = 12, .max_bytes = 3000, .dead_letters_to = "plain"}},
    {"strict", {.max_length = 10, .rejects_publish = true}},
    {"stack", {.max_length = 25, .newest_first = true}},
    {"unique", {.deduplicates = true, .backoff = 7}},
    {"patient", {.backoff = 15}},
};

Fields arguments_of(const reference::Queue& queue) {
  Fields arguments;
  if (queue.ttl != forever) arguments.emplace_back("x-message-ttl", queue.ttl);
  if (queue.max_length != forever) arguments.emplace_back("x-max-length", queue.max_length);
  if (queue.max_bytes != forever) arguments.emplace_back("x-max-length-bytes", queue.max_bytes);
  if (queue.rejects_publish) arguments.emplace_back("x-overflow", "reject-publish");
  if (queue.newest_first) arguments.emplace_back("x-queue-order", "lifo");
  if (queue.deduplicates) arguments.emplace_back("x-message-deduplication", true);
  if (queue.backoff > 0) {
    arguments.insert(arguments.end(), {{"x-delayed-retry-type", "all"},
                                       {"x-delayed-retry-min", queue.backoff},
                                       {"x-delayed-retry-max", 3 * queue.backoff}});
  }
  if (queue.dead_letters_to.empty()) return arguments;
  arguments.emplace_back("x-dead-letter-exchange", "");
  arguments.emplace_back("x-dead-letter-routing-key", queue.dead_letters_to);
  return arguments;
}

// Does each random operation to the broker and to the reference, and compares what clients see.
class ModelRun {
 public:
  explicit ModelRun(std::uint64_t seed) : random_(seed) {
    model_.queues = layout;
    for (const auto& [name, queue] : layout) readers_.try_emplace(name, broker_);
    declare_all();
  }

  void step() {
    const std::string& name = std::next(layout.begin(), below(std::ssize(layout)))->first;
    const std::int64_t choice = below(100);
    if (choice < 30) {
      for (std::int64_t count = below(12); count >= 0; --count) publish(name);
    } else if (choice < 45) {
      for (std::int64_t count = below(6); count >= 0; --count) get(name);
    } else if (choice < 65) {
      settle_some(name);
    } else if (choice < 70) {
      toggle_consumer(name);
    } else if (choice < 80) {
      const std::int64_t wait = below(25);
      broker_.advance(Milliseconds(wait));
      model_.advance(wait);
    } else if (choice < 92) {
      use_last_values();
    } else if (choice < 94) {
      purge(name);
    } else if (choice < 96) {
      close_channel(name);
    } else {
      toggle_disk_or_restart();
    }
    compare();
  }

  void require_that_nothing_is_left_behind() {
    broker_.release_disk();
    for (const auto& [name, queue] : layout) client_.call<QueueDeleteOk>(QueueDelete{.queue = name});
    for (const char* name : {"kept", "volatile"}) client_.call<ExchangeDeleteOk>(ExchangeDelete{.exchange = name});
    RC_ASSERT(disk_.data_bytes() == 0U);
    RC_ASSERT(broker_.core().paging().pager.resident_bytes() == 0U);
    RC_ASSERT(broker_.core().paging().value_budget.resident_bytes == 0U);
  }

 private:
  std::int64_t below(std::int64_t limit) {
    return static_cast<std::int64_t>(random_() % static_cast<std::uint64_t>(limit));
  }

  std::string next_body() {
    const std::int64_t padding = below(10) == 0 ? 500 + below(500) : below(60);
    return std::to_string(++bodies_) + std::string(static_cast<std::size_t>(padding), '.');
  }

  void declare_all() {
    for (const auto& [name, queue] : layout) client_.declare_queue(name, arguments_of(queue), queue.durable);
    client_.declare_exchange("kept", "x-lvc");
    client_.declare_exchange("volatile", "x-lvc", false);
  }

  void publish(const std::string& name) {
    // Under a limit that drops, a death and an arrival at the same moment would make different room in either order.
    const bool expires = name == "delay" || (name != "short" && name != "stack" && below(8) == 0);
    reference::Message message{next_body(), below(4) != 0, expires ? below(150) : forever};
    PublishOptions options{.persistent = message.persistent};
    if (below(4) != 0) options.headers = {{"x-deduplication-header", message.unique_key = std::to_string(below(30))}};
    if (expires) options.expiration = std::to_string(message.expiration);
    client_.publish("", name, message.body, options);
    model_.enqueue(name, message);
  }

  void get(const std::string& name) {
    reference::Queue& queue = model_.queues.at(name);
    const std::optional<Received> got = readers_.at(name).get(name, false);
    RC_ASSERT(got.has_value() == (queue.ready_count() > 0));
    if (got) require_same(*got, queue.hand_out(queue.first_ready(), false));
  }

  void settle_some(const std::string& name) {
    std::vector<std::uint64_t> tags;
    for (const reference::Message& message : model_.queues.at(name).messages) {
      if (message.tag != 0) tags.push_back(message.tag);
    }
    if (tags.empty()) return;
    const std::uint64_t tag = tags[static_cast<std::size_t>(below(std::ssize(tags)))];
    const bool multiple = below(2) == 0;
    const auto only = [&](const reference::Message& message) { return message.tag == tag; };
    const auto chosen = [&](const reference::Message& message) {
      return message.tag == tag || (multiple && message.tag != 0 && message.tag < tag);
    };
    if (const std::int64_t verdict = below(4); verdict == 0) {
      readers_.at(name).reject(tag);
      model_.reject(name, only);
    } else if (verdict == 1) {
      readers_.at(name).requeue(tag);
      model_.requeue(name, only);
    } else {
      readers_.at(name).ack(tag, multiple);
      model_.acknowledge(name, chosen);
    }
  }

  void toggle_consumer(const std::string& name) {
    reference::Queue& queue = model_.queues.at(name);
    if (queue.prefetch > 0) {
      readers_.at(name).call<BasicCancelOk>(BasicCancel{name});
      queue.prefetch = 0;
      for (reference::Message& message : queue.messages) message.by_consumer = false;
      return;
    }
    queue.prefetch = 1 + below(20);
    readers_.at(name).set_prefetch(static_cast<std::uint16_t>(queue.prefetch));
    readers_.at(name).consume(name);
    model_.settle(name);
  }

  void purge(const std::string& name) {
    broker_.release_disk();
    const auto purged = client_.call<QueuePurgeOk>(QueuePurge{.queue = name}).message_count;
    RC_ASSERT(purged == std::erase_if(model_.queues.at(name).messages, [](const auto& each) { return each.tag == 0; }));
  }

  void close_channel(const std::string& name) {
    reference::Queue& queue = model_.queues.at(name);
    if (queue.prefetch > 0) toggle_consumer(name);
    // The order of deaths is open among overdue messages that come back together, so those come back singly.
    for (const reference::Message& message : std::vector(queue.messages)) {
      if (message.tag == 0 || message.deadline > model_.now) continue;
      readers_.at(name).requeue(message.tag);
      model_.requeue(name, [&](const reference::Message& each) { return each.tag == message.tag; });
    }
    readers_.at(name).close_channel();
    model_.requeue(name, [](const reference::Message& message) { return message.tag != 0; });
    queue.last_tag = 0;
  }

  void use_last_values() {
    const std::string exchange = below(2) == 0 ? "kept" : "volatile";
    std::map<std::string, std::string>& values = last_values_[exchange];
    for (std::int64_t count = below(20); count > 0; --count) {
      const std::string key = std::to_string(below(1 + below(40)));
      client_.publish(exchange, key, values[key] = next_body());
    }
    const std::string key = std::to_string(below(40));
    const std::string queue(client_.call<QueueDeclareOk>(QueueDeclare{.exclusive = true}).queue);
    client_.bind(queue, exchange, key);
    RC_ASSERT(client_.drain(queue) == (values.contains(key) ? Strings{values[key]} : Strings{}));
    client_.send(QueueDelete{.queue = queue, .no_wait = true});
  }

  void toggle_disk_or_restart() {
    if (below(2) == 0) return below(2) == 0 ? broker_.hold_disk() : broker_.finish_one_commit();
    for (const auto& [name, queue] : layout) close_channel(name);
    compare();
    broker_.release_disk();
    const bool crashes = below(2) == 0;
    if (crashes) {
      broker_.crash();
    } else {
      broker_.restart();
    }
    for (auto& [name, queue] : model_.queues) {
      std::erase_if(queue.messages, [&](const auto& message) { return !message.persistent || !queue.durable; });
      for (reference::Message& message : queue.messages) message.redelivered |= crashes;
      readers_.at(name).connect();
    }
    last_values_.erase("volatile");
    declare_all();
  }

  void compare() {
    for (auto& [name, queue] : model_.queues) {
      RC_ASSERT(fmt::format("{} has {}", name, client_.message_count(name)) ==
                fmt::format("{} has {}", name, queue.ready_count()));
      const std::vector<Received> deliveries = readers_.at(name).take_deliveries();
      RC_ASSERT(deliveries.size() == queue.delivered.size());
      for (std::size_t index = 0; index < deliveries.size(); ++index)
        require_same(deliveries[index], queue.delivered[index]);
      queue.delivered.clear();
    }
  }

  static void require_same(const Received& got, const reference::Message& expected) {
    RC_ASSERT(got.body == expected.body);
    RC_ASSERT(got.tag == expected.tag);
    RC_ASSERT(got.redelivered == expected.redelivered);
  }

  std::mt19937_64 random_;
  MemoryDatabase disk_;
  TestBroker broker_{disk_, tiny_limits()};
  TestClient client_{broker_};
  std::map<std::string, TestClient> readers_;  // One for each queue, so that each has its own delivery tags.
  reference::Broker model_;
  std::map<std::string, std::map<std::string, std::string>> last_values_;
  int bodies_ = 0;
};

RC_GTEST_PROP(Model, TheBrokerAgreesWithAPlainReference, ()) {
  ModelRun run(*rc::gen::noShrink(rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<std::uint64_t>())));
  for (int step = 0; step < 400; ++step) run.step();
  run.require_that_nothing_is_left_behind();
}

}  // namespace
}  // namespace leveret::test
