#include <deque>
#include <fmt/core.h>

#include "bench/scaling/operation.h"

namespace leveret::perf::scaling {
namespace {

using namespace protocol;

void declare_cache(Trial& trial) { trial.client().declare_exchange("x", "x-lvc", {{"x-lvc-match", "topic"}}); }

void fill_cache(Trial& trial) {
  declare_cache(trial);
  trial.client().publish_keys("x", trial.size());
}

void merge_patches(Trial& trial) {
  Client& client = trial.client();
  declare_cache(trial);
  std::string value = R"({"changed":0)";
  for (std::uint64_t field = 0; value.size() < trial.size(); ++field) value += fmt::format(R"(,"f{0}":{0})", field);
  client.publish("x", "k", value + "}");
  trial.measure([&] {
    for (std::uint64_t patch = 0; patch < trial.scaled(100); ++patch)
      client.publish("x", "k", fmt::format(R"({{"changed":{}}})", patch), {{"x-lvc-op", "merge"}});
  });
}

auto replay_to(std::uint64_t queues) {
  return [=](Trial& trial) {
    declare_cache(trial);
    trial.client().publish("x", "k", std::string(trial.size(), 'x'));
    trial.measure([&] {
      trial.client().declare_bound_queues(queues, "x", "k");
      // Its confirm comes once the replayed values are on disk too.
      trial.client().publish("x", "other");
    });
    require_count("values were replayed", trial.client().ready("q0"), 1);
    trial.bound_mb("disk", trial.result().disk_growth_mb, 10 + 2 * static_cast<double>(trial.size()) / 1e6);
  };
}

void many_snapshots(Trial& trial) {
  const std::uint64_t keys = trial.scaled(10'000);
  declare_cache(trial);
  trial.client().publish_keys("x", keys);
  std::deque<Client> subscribers;
  for (std::uint64_t index = 0; index < trial.size(); ++index) {
    subscribers.emplace_back(trial.address()).declare_queue(numbered("q", index));
    subscribers.back().finish();
  }
  trial.measure([&] {
    for (std::uint64_t index = 0; index < trial.size(); ++index) {
      subscribers[index].bind(numbered("q", index), "x", "*.0");
      subscribers[index].flush();
    }
    for (Client& subscriber : subscribers) subscriber.finish();
  });
  require_count("values were replayed", trial.client().ready("q0"), 1);
}

void one_snapshot(Trial& trial) {
  fill_cache(trial);
  trial.measure([&] { trial.client().declare_bound_queues(1, "x", "#"); });
  require_count("values were replayed", trial.client().ready("q0"), trial.size());
}

void history_snapshot(Trial& trial) {
  constexpr std::uint64_t depth = 10;
  Client& client = trial.client();
  client.declare_exchange("x", "x-lvc", {{"x-lvc-match", "topic"}, {"x-lvc-history", depth}});
  for (std::uint64_t round = 0; round < depth; ++round) client.publish_keys("x", trial.size());
  client.declare_queue("q");
  trial.measure([&] { client.bind("q", "x", "#", {{"x-lvc-history", depth}}); });
  require_count("changes were replayed", client.ready("q"), depth * trial.size());
}

auto lower_to_one(const char* policy_key, std::uint64_t values_left) {
  return [=](Trial& trial) {
    fill_cache(trial);
    const std::string policy =
        fmt::format(R"({{"pattern": "^x$", "apply-to": "exchanges", "definition": {{"{}": 1}}}})", policy_key);
    trial.measure([&] { trial.api("PUT", "/policies/%2F/p", policy); });
    trial.client().declare_bound_queues(1, "x", "#");
    require_count("values were left", trial.client().ready("q0"), values_left);
  };
}

auto on_full_cache(const char* method, const char* path) {
  return [=](Trial& trial) {
    fill_cache(trial);
    trial.measure([&] { trial.api(method, path); });
  };
}

// One large value takes the room of all the small ones.
void evict_all(Trial& trial) {
  const std::string small_value = "message";
  const std::string large_value(small_value.size() * trial.size(), 'x');
  trial.client().declare_exchange("x", "x-lvc", {{"x-lvc-max-bytes", large_value.size()}});
  for (std::uint64_t index = 0; index < trial.size(); ++index)
    trial.client().publish("x", numbered("k.", index), small_value);
  trial.measure([&] { trial.client().publish("x", "large", large_value); });
}

}  // namespace

std::vector<Operation> cache_operations() {
  return {
      {"merge-patches", "Merges 100 one-field patches into a value of N bytes", 869'000, merge_patches},
      {"replay-wide", "Replays a value of N bytes to 50 queues", 8U << 20U, replay_to(50)},
      {"replay-large", "Replays a value of N bytes to one queue", 128U << 20U, replay_to(1)},
      {"snapshot", "Binds # to a cache of N keys", 500'000, one_snapshot},
      {"snapshots-at-once", "Has N clients bind a pattern to a cache of 10,000 keys", 500, many_snapshots},
      {"snapshot-history", "Binds # for 10 changes of each of N keys", 100'000, history_snapshot},
      {"lower-max-keys", "Gives a cache of N keys a policy of one key", 500'000, lower_to_one("lvc-max-keys", 1)},
      {"lower-ttl", "Gives a cache of N keys a policy of a 1 ms TTL", 500'000, lower_to_one("lvc-ttl", 0)},
      {"evict-all", "Publishes a value that evicts N others", 500'000, evict_all},
      {"list-values", "Lists N last values", 100'000, on_full_cache("GET", "/exchanges/%2F/x/values")},
      {"delete-values", "Deletes N last values", 500'000, on_full_cache("DELETE", "/exchanges/%2F/x/values")},
      {"delete-cache", "Deletes a cache of N keys", 1'000'000, on_full_cache("DELETE", "/exchanges/%2F/x")},
  };
}

}  // namespace leveret::perf::scaling
