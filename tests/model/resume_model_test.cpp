#include <gtest/gtest.h>
#include <random>
#include <rapidcheck/gtest.h>
#include <regex>

#include "tests/model/reference_cache.h"
#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

// Keys are three digits from 0 to 3, with dots between.
const std::map<std::string, std::regex> resumed_patterns{{"#", std::regex(".*")},
                                                         {"1.#", std::regex("1.*")},
                                                         {"*.2.*", std::regex("..2..")},
                                                         {"2.2.2", std::regex("2.2.2")}};

// Keeps a copy of the cache, and the revision to resume from, as the manual says to.
struct Resumer {
  std::string pattern;
  bool conflates = false;
  std::map<std::string, std::string> board;
  std::int64_t revision = 0;
  bool is_past_marker = false;
  bool was_reset = false;
  std::map<std::string, std::int64_t> revisions;  // Those seen since it last subscribed.

  void apply(const Received& message) {
    const std::int64_t carried = message.headers()["x-lvc-revision"].as_integer().value_or(-1);
    if (message.headers().find("x-lvc-reset")) {
      board.clear();
      revisions.clear();
      revision = carried;
      was_reset = true;
      return;
    }
    if (message.headers().find("x-lvc-snapshot-end")) {
      RC_ASSERT(!std::exchange(is_past_marker, true));
      revision = carried;
      return;
    }
    const std::string& key = message.routing_key;
    RC_ASSERT(carried > std::exchange(revisions[key], carried));
    if (is_past_marker && !conflates) revision = carried;
    const auto operation = message.headers()["x-lvc-op"].as_text();
    if (operation == "delete") {
      board.erase(key);
    } else {
      board[key] = operation ? reference::patched(board[key], message.body) : message.body;
    }
  }
};

// Updates a cache under changing policies, through restarts, crashes and failovers that lose delivered updates, while
// subscribers drop at any moment and resume in the midst of updates.
class ResumeRun {
 public:
  explicit ResumeRun(std::uint64_t seed) : random_(seed), is_clustered_(one_in(3)) {
    Fields arguments{{"x-lvc-match", "topic"}, {"x-lvc-revisions", true}};
    if (forgets_deletes_ = one_in(2); forgets_deletes_) arguments.emplace_back("x-lvc-delete-memory", below(60));
    if (one_in(4)) arguments.emplace_back("x-lvc-ttl", cache_.ttl = 100);
    publisher_.declare_exchange("lvc", "x-lvc", true, arguments);
    has_policy_ttl_ = cache_.ttl == reference::forever && one_in(3);
    if (has_policy_ttl_) cache_.ttl = 100;
    change_policy();
    for (const char* name : {"0", "1", "2"})
      resumers_[name] = {std::next(resumed_patterns.begin(), below(resumed_patterns.size()))->first, one_in(3)};
  }

  void step() {
    const std::string name = std::to_string(below(3));
    if (const std::int64_t choice = below(100); choice < 25) {
      publisher_.send_bytes(updates().view());
    } else if (choice < 50) {
      resume_amid_updates(name, one_in(4));
    } else if (choice < 62) {
      read(name, below(40));
    } else if (choice < 70) {
      check(name);
    } else if (choice < 78) {
      check_history();
    } else if (choice < 86) {
      broker_.advance(pass_time());
    } else if (choice < 89) {
      change_policy();
    } else if (choice < 95) {
      start_again(one_in(2));
    } else {
      lose_updates(name);
    }
  }

  void finish() {
    for (const auto& [name, resumer] : resumers_) check(name);
    check_history();
    for (const auto& [name, resumer] : resumers_) reader_.call<QueueDeleteOk>(QueueDelete{.queue = name});
    reader_.call<ExchangeDeleteOk>(ExchangeDelete{.exchange = "lvc"});
    RC_ASSERT(disk_.data_bytes() == 0U);
    RC_ASSERT(broker_.core().paging().value_budget.resident_bytes == 0U);
    RC_ASSERT(broker_.core().paging().block_cache.bytes() == 0U);
  }

 private:
  // The slice has room for the evictions of one update, which the reference makes at once.
  // Only values that stay in memory have their writes postponed.
  Limits limits() {
    Limits limits = tiny_limits();
    if (one_in(2)) limits.resident_value_bytes = Limits().resident_value_bytes;
    limits.work_per_exchange_slice = 64;
    return limits;
  }

  std::int64_t below(std::uint64_t limit) { return static_cast<std::int64_t>(random_() % limit); }
  bool one_in(std::uint64_t count) { return below(count) == 0; }

  void change_policy() {
    cache_.max_keys = one_in(3) ? 20 + below(30) : reference::forever;
    cache_.max_bytes = one_in(4) ? 590 + below(2) * 2000 : reference::forever;
    depth_ = one_in(4) ? 1 : 2 + below(4);
    std::string definition = fmt::format(R"("lvc-history": {})", depth_);
    for (const auto& [name, limit] : {std::pair{"max-keys", cache_.max_keys},
                                      {"max-bytes", cache_.max_bytes},
                                      {"ttl", has_policy_ttl_ ? cache_.ttl : reference::forever}}) {
      if (limit != reference::forever) definition += fmt::format(R"(, "lvc-{}": {})", name, limit);
    }
    broker_.import(
        fmt::format(R"({{"policies": [{{"name": "p", "pattern": "lvc", "definition": {{{}}}}}]}})", definition));
    cache_.evict();
    for (auto& [key, changes] : cache_.changes) changes.sure = depth_ > 1 ? std::min(changes.sure, depth_) : 0;
  }

  Buffer updates() {
    Buffer frames;
    const bool deletes = one_in(2);
    for (std::int64_t count = below(60); count >= 0; --count) {
      const std::string key = fmt::format("{}.{}.{}", below(4), below(one_in(2) ? 1 : 4), below(4));
      PublishOptions options;
      std::string body = fmt::format(R"({{"{}":{}}})", below(3), below(1000));
      if (const std::int64_t choice = below(20); choice < 4 && deletes) {
        options.headers = {{"x-lvc-op", "delete"}};
        cache_.erase(key);
      } else if (choice < 10) {
        options.headers = {{"x-lvc-op", "merge"}};
        cache_.merge(key, body, reference::forever);
      } else {
        body = fmt::format(R"({{"0":{},"text":"{}"}})", below(1000), std::string(one_in(30) ? 700 : 1, 'x'));
        cache_.put(key, body, reference::forever);
      }
      std::int64_t& sure = cache_.changes[key].sure;
      sure = depth_ > 1 ? std::min(sure, depth_) : 0;
      frames.append(publisher_.publish_frames("lvc", key, body, options).view());
    }
    return frames;
  }

  // On its own channel of the publisher's connection, so that the snapshot and the updates take turns.
  void resume_amid_updates(const std::string& name, bool only_reads) {
    Resumer& resumer = resumers_[name];
    resumer.is_past_marker = resumer.was_reset = false;
    resumer.revisions.clear();
    reader_.call<QueueDeleteOk>(QueueDelete{.queue = name});
    reader_.declare_queue(name, {{"x-conflate", resumer.conflates}}, false);
    publisher_.use_channel(2);
    publisher_.set_prefetch(0);
    publisher_.use_channel(1);

    const Fields arguments{{"x-lvc-end-marker", true},
                           {"x-lvc-since", resumer.revision},
                           {"x-lvc-history", one_in(3) ? 3 : 1},
                           {"x-lvc-snapshot", only_reads ? "only" : "first"}};
    Buffer frames = updates();
    write_method(frames, 2, QueueBind{0, name, "lvc", resumer.pattern, false, table_of(arguments).view()});
    frames.append(updates().view());
    publisher_.send_bytes(frames.view());
    publisher_.take_reply<QueueBindOk>();
  }

  void read(const std::string& name, std::int64_t most) {
    if (!reader_.has_queue(name)) return;
    for (; most > 0; --most) {
      const auto message = reader_.get(name);
      if (!message) return;
      resumers_[name].apply(*message);
    }
  }

  void check(const std::string& name) {
    const Resumer& resumer = resumers_[name];
    const bool must_not_reset =
        resumer.revision != 0 && !resumer.conflates && !forgets_deletes_ && !doubted_.contains(name);
    resume_amid_updates(name, false);
    read(name, reference::forever);
    doubted_.erase(name);
    std::map<std::string, std::string> expected;
    for (const auto& [key, value] : cache_.values) {
      if (std::regex_match(key, resumed_patterns.at(resumer.pattern))) expected[key] = value.body;
    }
    RC_ASSERT(resumer.is_past_marker);
    RC_ASSERT(resumer.board == expected);
    RC_ASSERT(!must_not_reset || !resumer.was_reset);
  }

  // Each key's history is the end of what happened to it, and is as long as nothing can have cut it.
  void check_history() {
    reader_.declare_queue("history", {}, false);
    reader_.bind("history", "lvc", "#", {{"x-lvc-snapshot", "only"}, {"x-lvc-history", 1000}});
    std::map<std::string, Strings> shown;
    std::int64_t bytes = 0;
    while (const auto message = reader_.get("history")) {
      shown[message->routing_key].push_back(message->body);
      bytes += std::ssize(message->body);
    }
    RC_ASSERT(bytes <= cache_.max_bytes);
    for (auto& [key, changes] : cache_.changes) {
      const Strings& bodies = shown[key];
      RC_ASSERT(std::ssize(bodies) <= std::min(depth_, std::ssize(changes.bodies)));
      RC_ASSERT(std::equal(bodies.rbegin(), bodies.rend(), changes.bodies.rbegin()));
      RC_ASSERT(!cache_.values.contains(key) || !bodies.empty());
      if (depth_ > 1 && cache_.ttl == reference::forever && cache_.max_bytes == reference::forever)
        RC_ASSERT(std::ssize(bodies) >= std::min(changes.sure, depth_));
    }
  }

  Milliseconds pass_time() {
    const std::int64_t duration = below(40);
    cache_.advance(duration);
    return Milliseconds(duration);
  }

  void start_again(bool is_clean) {
    if (is_clustered_) return broker_.fail_over(pass_time());
    if (is_clean) return broker_.restart(pass_time());
    broker_.crash(pass_time());
  }

  void lose_updates(const std::string& name) {
    resume_amid_updates(name, false);
    const reference::Cache before = cache_;
    broker_.hold_disk();
    publisher_.send_bytes(updates().view());
    read(name, reference::forever);
    doubted_.insert(name);
    cache_ = before;
    start_again(false);
  }

  std::mt19937_64 random_;
  bool is_clustered_;
  bool forgets_deletes_ = false;
  bool has_policy_ttl_ = false;
  std::int64_t depth_ = 1;
  MemoryDatabase disk_;
  TestBroker broker_{disk_, limits()};
  TestClient publisher_{broker_};
  TestClient reader_{broker_};
  reference::Cache cache_;
  std::map<std::string, Resumer> resumers_;
  std::set<std::string> doubted_;  // The resumers that may have seen an update which was then lost.
};

RC_GTEST_PROP(Model, ASubscriberThatKeepsResumingEndsEqualToTheCache, ()) {
  ResumeRun run(*rc::gen::noShrink(rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<std::uint64_t>())));
  for (int step = 0; step < 40; ++step) run.step();
  run.finish();
}

}  // namespace
}  // namespace leveret::test
