#include <random>

#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

using CachedRoutes = Scenario;

TEST_F(CachedRoutes, AQueueDeclaredAgainGetsWhatIsSentToItsName) {
  for (int round = 0; round < 2; ++round) {
    client.declare_queue("q");
    client.publish_each("q", {"a", "b"});
    EXPECT_EQ(client.drain("q"), (Strings{"a", "b"}));
    client.call<QueueDeleteOk>(QueueDelete{.queue = "q"});
    client.publish("", "q", "lost", {.mandatory = true});
    EXPECT_EQ(client.take_notices(), Strings{"return NO_ROUTE"});
  }
}

TEST_F(CachedRoutes, TheExchangeCountsEachMatchAsBefore) {
  client.declare_queue("q");
  client.bind("q", "amq.topic", "#");
  client.bind("q", "amq.topic", "*");
  for (int count = 0; count < 3; ++count) client.publish("amq.topic", "key", "m");
  const Exchange::Flow& flow = broker.core().find_host("/")->find_exchange("amq.topic")->flow();
  EXPECT_EQ(flow.in.read(broker.now()).total, 3U);
  EXPECT_EQ(flow.out.read(broker.now()).total, 6U);
  EXPECT_EQ(client.message_count("q"), 3U);
}

TEST_F(CachedRoutes, AFanoutHasOneWhateverTheKey) {
  client.declare_queue("q");
  client.bind("q", "amq.fanout", "");
  for (const std::string& key : numbers(0, 3)) client.publish("amq.fanout", key, key);
  const RouteCache::BindingsVersion version =
      broker.core().find_host("/")->find_exchange("amq.fanout")->bindings_version();
  EXPECT_NE(broker.core().find_host("/")->router().cache().find(version, ""), nullptr);
  EXPECT_EQ(broker.core().find_host("/")->router().cache().find(version, "1"), nullptr);
  EXPECT_EQ(client.drain("q"), numbers(0, 3));
}

// What the queues hold after each of many random changes to the topology, and publishes.
std::vector<Strings> history(unsigned seed, std::size_t route_cache_bytes) {
  const Strings exchanges{"direct", "topic", "fanout"};
  const Strings names{"a", "b", "a.b"};
  const Strings patterns{"a", "b", "a.*", "#"};
  MemoryDatabase disk;
  TestBroker broker(disk, {.route_cache_bytes = route_cache_bytes});
  TestClient client(broker);
  const auto declare = [&](const std::string& type) {
    client.declare_exchange(type, type, true, type == "direct" ? Fields{{"alternate-exchange", "topic"}} : Fields{});
  };
  for (const std::string& name : names) client.declare_queue(name);
  std::ranges::for_each(exchanges, declare);

  std::mt19937 random(seed);
  const auto any = [&](const Strings& choices) { return choices[random() % choices.size()]; };
  std::vector<Strings> seen;
  for (int step = 0; step < 600; ++step) {
    const std::string exchange = any(exchanges);
    const std::string name = any(names);
    const std::string pattern = any(patterns);
    const auto choice = random() % 60;
    if (choice == 0) {
      client.bind_exchange(any(exchanges), exchange, pattern);
    } else if (choice == 1) {
      client.call<QueueDeleteOk>(QueueDelete{.queue = name});
      client.declare_queue(name);
    } else if (choice == 2) {
      client.call<ExchangeDeleteOk>(ExchangeDelete{.exchange = exchange});
      declare(exchange);
    } else if (choice < 9) {
      client.bind(name, exchange, pattern);
    } else if (choice < 15) {
      client.call<QueueUnbindOk>(QueueUnbind{0, name, exchange, pattern});
    } else if (choice < 20) {
      client.publish(exchange, name, "copied", {.headers = {{"CC", Strings{any(names)}}}});
    } else {
      client.publish(choice < 25 ? "" : exchange, name, "plain", {.mandatory = true});
    }
    seen.push_back(client.take_notices());
    for (const std::string& queue : names) seen.push_back(client.drain(queue));
  }
  return seen;
}

TEST(RememberingRoutes, ChangesNothingThatAClientSeesWhateverTheBudget) {
  for (unsigned seed = 1; seed <= 4; ++seed) {
    const std::vector<Strings> without = history(seed, 0);
    EXPECT_GT(std::ranges::count(without, Strings{"plain"}), 100) << seed;
    EXPECT_TRUE(history(seed, 300) == without) << seed;
    EXPECT_TRUE(history(seed, 1U << 20U) == without) << seed;
  }
}

TEST(RememberingRoutes, AFullTableServesOnAndIsLaterEmptied) {
  RouteCache routes(1000);
  const RouteCache::BindingsVersion version = routes.next_version();
  int added = 0;
  for (; routes.make_room(); ++added) routes.add({version, std::to_string(added), 1, {nullptr}});
  EXPECT_THAT(added, testing::AllOf(testing::Gt(1), testing::Lt(20)));

  int misses = 0;
  for (; !routes.make_room(); ++misses) ASSERT_NE(routes.find(version, "0"), nullptr);
  EXPECT_GT(misses, 10 * added);
  EXPECT_EQ(routes.find(version, "0"), nullptr);
}

}  // namespace
}  // namespace leveret::test
