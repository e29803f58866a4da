#include <gtest/gtest.h>
#include <random>
#include <rapidcheck/gtest.h>
#include <regex>

#include "tests/model/reference_cache.h"
#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

using reference::forever;
using Board = std::map<std::string, std::string>;

// Keys are three digits from 0 to 3, with dots between.
const std::map<std::string, std::regex> key_patterns{{"#", std::regex(".*")},        {"1.#", std::regex("1.*")},
                                                     {"*.2.*", std::regex("..2..")}, {"#.3", std::regex(".*3")},
                                                     {"0.*.1", std::regex("0...1")}, {"2.2.2", std::regex("2.2.2")}};

// Applies what its queue holds, as a price board would.
struct Watcher {
  std::string pattern;
  bool conflates = false;
  bool has_snapshot = false;
  Board board;
  std::map<std::string, std::int64_t> revisions;

  void apply(const Received& message) {
    if (message.headers().find("x-lvc-snapshot-end")) {
      RC_ASSERT(!std::exchange(has_snapshot, true));
      return;
    }
    const std::string& key = message.routing_key;
    const std::int64_t revision = message.headers()["x-lvc-revision"].as_integer().value_or(0);
    RC_ASSERT(revision > std::exchange(revisions[key], revision));
    RC_ASSERT(!has_snapshot || !message.headers().find("x-lvc-replay"));

    const auto operation = message.headers()["x-lvc-op"].as_text();
    if (operation == "delete") {
      board.erase(key);
    } else {
      RC_ASSERT(!conflates || !operation);
      board[key] = operation ? reference::patched(board[key], message.body) : message.body;
    }
  }
};

// Updates a cache with random settings, while watchers bind in the midst of the updates and read when they please.
class CacheRun {
 public:
  explicit CacheRun(std::uint64_t seed) : random_(seed), uses_expiration_(one_in(3)) {
    Fields arguments{{"x-lvc-match", "topic"}, {"x-lvc-revisions", true}, {"x-lvc-skip-unchanged", one_in(2)}};
    if (one_in(3)) arguments.emplace_back("x-lvc-ttl", cache_.ttl = 100);
    if (one_in(3)) arguments.emplace_back("x-lvc-max-keys", cache_.max_keys = 40);
    if (one_in(4)) arguments.emplace_back("x-lvc-max-bytes", cache_.max_bytes = 590);
    publisher_.declare_exchange("lvc", "x-lvc", true, arguments);
  }

  void step() {
    const std::string name = std::to_string(below(3));
    if (const std::int64_t choice = below(100); choice < 30) {
      publisher_.send_bytes(updates().view());
    } else if (choice < 55) {
      bind_amid_updates(name);
    } else if (choice < 75) {
      read(name, below(30));
    } else if (choice < 85) {
      check(name);
    } else if (choice < 93) {
      broker_.advance(pass_time());
    } else if (choice < 98) {
      if (one_in(2)) {
        broker_.restart(pass_time());
      } else {
        broker_.crash(pass_time());
      }
    } else {
      lose_updates();
    }
  }

  void finish() {
    for (const auto& [name, watcher] : watchers_) {
      check(name);
      reader_.call<QueueDeleteOk>(QueueDelete{.queue = name});
    }
    reader_.call<ExchangeDeleteOk>(ExchangeDelete{.exchange = "lvc"});
    RC_ASSERT(disk_.data_bytes() == 0U);
    RC_ASSERT(broker_.core().paging().value_budget.resident_bytes == 0U);
  }

 private:
  // The slice has room for the evictions of one update, which the reference makes at once.
  static Limits limits() {
    Limits limits = tiny_limits();
    limits.work_per_exchange_slice = 64;
    return limits;
  }

  std::int64_t below(std::uint64_t limit) { return static_cast<std::int64_t>(random_() % limit); }
  bool one_in(std::uint64_t count) { return below(count) == 0; }

  Buffer updates() {
    Buffer frames;
    for (std::int64_t count = below(60); count >= 0; --count) {
      const std::string key = fmt::format("{}.{}.{}", below(4), below(4), below(4));
      const std::int64_t expiration = uses_expiration_ && one_in(4) ? 1 + below(80) : forever;
      PublishOptions options;
      if (expiration != forever) options.expiration = std::to_string(expiration);
      std::string body = fmt::format(R"({{"{}":{}}})", below(3), one_in(5) ? "null" : std::to_string(below(3)));
      if (const std::int64_t choice = below(20); choice < 3) {
        options.headers = {{"x-lvc-op", "delete"}};
        cache_.values.erase(key);
      } else if (choice < 10) {
        options.headers = {{"x-lvc-op", "merge"}};
        cache_.merge(key, body, expiration);
      } else if (choice < 11 && cache_.values.contains(key)) {
        options.headers = {{"x-lvc-if-revision", 0}};
      } else {
        body = fmt::format(R"({{"0":{},"text":"{}"}})", below(2), std::string(one_in(20) ? 700 : 1, 'x'));
        cache_.put(key, body, expiration);
      }
      frames.append(publisher_.publish_frames("lvc", key, body, options).view());
    }
    return frames;
  }

  // On its own channel of the publisher's connection, so that the snapshot and the updates take turns.
  void bind_amid_updates(const std::string& name) {
    Watcher& watcher =
        watchers_[name] = {std::next(key_patterns.begin(), below(key_patterns.size()))->first, one_in(2)};
    reader_.call<QueueDeleteOk>(QueueDelete{.queue = name});
    reader_.declare_queue(name, {{"x-conflate", watcher.conflates}});
    publisher_.use_channel(2);
    publisher_.set_prefetch(0);
    publisher_.use_channel(1);

    Buffer frames = updates();
    write_method(frames, 2,
                 QueueBind{0, name, "lvc", watcher.pattern, false, table_of({{"x-lvc-end-marker", true}}).view()});
    frames.append(updates().view());
    publisher_.send_bytes(frames.view());
    publisher_.take_reply<QueueBindOk>();
  }

  void read(const std::string& name, std::int64_t most) {
    for (; most > 0 && watchers_.contains(name); --most) {
      const auto message = reader_.get(name, false);
      if (!message) return;
      if (one_in(8)) {
        if (one_in(2)) publisher_.send_bytes(updates().view());
        reader_.requeue(message->tag);
      } else {
        watchers_[name].apply(*message);
        reader_.ack(message->tag);
      }
    }
  }

  void check(const std::string& name) {
    if (!watchers_.contains(name)) return;
    Watcher& watcher = watchers_[name];
    if (watcher.conflates) RC_ASSERT(reader_.message_count(name) <= 4U * 4 * 4 + 1);
    while (const auto message = reader_.get(name)) watcher.apply(*message);
    Board expected;
    for (const auto& [key, value] : cache_.values) {
      if (std::regex_match(key, key_patterns.at(watcher.pattern))) expected[key] = value.body;
    }
    RC_ASSERT(watcher.has_snapshot);
    RC_ASSERT(watcher.board == expected);
  }

  // An update with an expiration must be read in time, or the watcher's queue drops it.
  Milliseconds pass_time() {
    if (uses_expiration_) {
      for (const auto& [name, watcher] : watchers_) check(name);
    }
    const std::int64_t duration = below(40);
    cache_.advance(duration);
    return Milliseconds(duration);
  }

  void lose_updates() {
    const reference::Cache before = cache_;
    broker_.hold_disk();
    publisher_.send_bytes(updates().view());
    broker_.crash();
    cache_ = before;
  }

  std::mt19937_64 random_;
  bool uses_expiration_;
  MemoryDatabase disk_;
  TestBroker broker_{disk_, limits()};
  TestClient publisher_{broker_};
  TestClient reader_{broker_};
  reference::Cache cache_;
  std::map<std::string, Watcher> watchers_;
};

RC_GTEST_PROP(Model, WhatAWatcherHasAppliedEqualsTheCache, ()) {
  CacheRun run(*rc::gen::noShrink(rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<std::uint64_t>())));
  for (int step = 0; step < 60; ++step) run.step();
  run.finish();
}

}  // namespace
}  // namespace leveret::test
