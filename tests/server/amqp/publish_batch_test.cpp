#include <map>

#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

class PublishBatches : public Scenario {
 protected:
  void subscribe(const std::string& queue, const std::string& key, const Fields& arguments = {}) {
    client.declare_queue(queue, arguments);
    client.bind(queue, "amq.topic", key);
    other.consume(queue, true);
  }
  void cache_routes(const Strings& keys) {
    for (const std::string& key : keys) client.publish("amq.topic", key, "first");
    other.take_deliveries();
  }
  // In one read, with each key in turn.
  void publish_together(const Strings& keys, const Strings& bodies, const PublishOptions& options = {}) {
    Buffer frames;
    for (std::size_t index = 0; index < bodies.size(); ++index)
      frames.append(client.publish_frames("amq.topic", keys[index % keys.size()], bodies[index], options).view());
    client.send_bytes(frames.view());
  }
  std::map<std::string, Strings> take_bodies_by_queue() {
    std::map<std::string, Strings> bodies;
    for (const Received& delivery : other.take_deliveries()) bodies[delivery.consumer].push_back(delivery.body);
    return bodies;
  }
  VirtualHost& host() { return *broker.core().find_host("/"); }
};

TEST_F(PublishBatches, EachQueueGetsItsMessagesInOrderAndEveryOneIsCounted) {
  subscribe("all", "#");
  subscribe("also", "#");
  cache_routes({"a", "b"});
  publish_together({"a", "b"}, numbers(0, 200));
  const std::vector<Received> deliveries = other.take_deliveries();
  ASSERT_EQ(deliveries.size(), 400U);
  EXPECT_EQ(deliveries[1].consumer, deliveries[0].consumer) << "nothing was batched";
  std::map<std::string, Strings> bodies;
  for (std::size_t index = 0; index < deliveries.size(); ++index) {
    EXPECT_EQ(deliveries[index].tag, index + 5);
    bodies[deliveries[index].consumer].push_back(deliveries[index].body);
  }
  EXPECT_EQ(bodies["all"], numbers(0, 200));
  EXPECT_EQ(bodies["also"], numbers(0, 200));
  EXPECT_EQ(host().traffic().meter(Traffic::publish).total(), 202U);
  EXPECT_EQ(host().traffic().delivered(), 404U);
  EXPECT_EQ(host().find_queue("all")->statistics().traffic.meter(Traffic::publish).total(), 202U);
  EXPECT_EQ(host().find_exchange("amq.topic")->flow().in.total(), 202U);
  EXPECT_EQ(host().find_exchange("amq.topic")->flow().out.total(), 404U);
}

TEST_F(PublishBatches, AMessageThatGoesAnotherWayDoesNotOvertakeTheBatch) {
  subscribe("all", "#");
  subscribe("some", "b");
  client.declare_queue("unread");
  client.bind("unread", "amq.topic", "c");
  cache_routes({"a", "b", "c"});
  publish_together({"a", "a", "b", "b", "a", "c", "new"}, numbers(0, 14));
  auto bodies = take_bodies_by_queue();
  EXPECT_EQ(bodies["all"], numbers(0, 14));
  EXPECT_EQ(bodies["some"], (Strings{"2", "3", "9", "10"}));
  EXPECT_EQ(client.drain("unread"), (Strings{"first", "5", "12"}));
}

TEST_F(PublishBatches, WhatAStalledConsumerHasNoRoomForIsQueuedStoredAndLimited) {
  subscribe("stored", "#");
  subscribe("short", "#", {{"x-max-length", 5}});
  cache_routes({"a"});
  other.wire().set_reading(false);
  publish_together({"a"}, Strings(1000, std::string(1000, 'x')));
  const std::uint32_t queued = client.message_count("stored");
  EXPECT_GT(queued, 800U);
  EXPECT_EQ(queued + host().find_queue("stored")->statistics().traffic.delivered(), 1001U);
  broker.crash();
  EXPECT_EQ(client.message_count("stored"), queued);
  EXPECT_EQ(client.message_count("short"), 5U);
}

TEST_F(PublishBatches, TheMessagesBeforeARefusedOneAreDelivered) {
  subscribe("all", "#");
  cache_routes({"a"});
  Buffer frames;
  for (const std::string& body : numbers(0, 3)) frames.append(client.publish_frames("amq.topic", "a", body).view());
  frames.append(client.publish_frames("absent", "a", "refused").view());
  EXPECT_THAT(refusal([&] { client.send_bytes(frames.view()); }), StartsWith("channel 404"));
  EXPECT_EQ(other.take_bodies(), numbers(0, 3));
}

}  // namespace
}  // namespace leveret::test
