#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

using Declares = Scenario;

TEST_F(Declares, ARedeclarationMustAgree) {
  client.declare_queue("q", {{"x-message-ttl", 5}});
  client.declare_queue("q", {{"x-message-ttl", 5}, {"unknown", true}, {"x-queue-type", "classic"}});
  EXPECT_EQ(refusal([&] { client.declare_queue("q"); }),
            "channel 406 PRECONDITION_FAILED - inequivalent arg 'x-message-ttl' for queue 'q' in vhost '/': received "
            "none but current is the value '5' of type 'long'");
  client.declare_exchange("x", "direct");
  EXPECT_THAT(refusal([&] { client.declare_exchange("x", "topic"); }), HasSubstr("inequivalent arg 'type'"));
}

TEST_F(Declares, InvalidArgumentsAreNamed) {
  const Fields invalid{{"x-message-ttl", -1},
                       {"x-message-ttl", "5"},
                       {"x-expires", 0},
                       {"x-max-length", true},
                       {"x-overflow", "spill"},
                       {"x-dead-letter-exchange", 1},
                       {"x-queue-type", "nonsense"},
                       {"x-dead-letter-routing-key", "k"},
                       {"x-dead-letter-exchange", std::string(256, 'x')}};
  for (const auto& field : invalid) {
    EXPECT_THAT(refusal([&] { client.declare_queue("q", {field}); }), HasSubstr("arg '" + field.first));
  }
  EXPECT_FALSE(client.has_queue("q"));
}

TEST_F(Declares, ReservedNamesAreRefused) {
  client.declare_queue("q");
  client.declare_exchange("amq.topic", "topic");
  EXPECT_THAT(refusal([&] { client.declare_queue("amq.mine"); }), StartsWith("channel 403"));
  EXPECT_THAT(refusal([&] { client.declare_exchange("amq.mine", "direct"); }), StartsWith("channel 403"));
  EXPECT_THAT(refusal([&] { client.bind("q", "", "k"); }), StartsWith("channel 403"));
}

TEST_F(Declares, AnExclusiveQueueBelongsToItsConnection) {
  const std::string name(client.call<QueueDeclareOk>(QueueDeclare{.exclusive = true}).queue);
  EXPECT_THAT(name, StartsWith("amq.gen-"));
  EXPECT_THAT(refusal([&] { other.get(name); }), StartsWith("channel 405"));
  client.wire().disconnect();
  EXPECT_FALSE(other.has_queue(name));
}

TEST_F(Declares, AutoDeleteFollowsTheLastConsumerThroughAChainOfExchanges) {
  client.call<QueueDeclareOk>(QueueDeclare{.queue = "q", .auto_delete = true});
  for (const char* name : {"far", "near"}) {
    client.call<ExchangeDeclareOk>(ExchangeDeclare{.exchange = name, .type = "fanout", .auto_delete = true});
  }
  client.bind_exchange("near", "far", "");
  client.bind("q", "near", "");
  client.consume("q");
  other.consume("q");
  client.close_channel();
  EXPECT_TRUE(client.has_exchange("far"));
  other.close_channel();
  EXPECT_FALSE(client.has_queue("q"));
  EXPECT_FALSE(client.has_exchange("far"));
}

TEST_F(Declares, APurgeSparesWhatIsUnacknowledged) {
  client.declare_queue("q");
  client.publish_each("q", numbers(0, 3));
  const Received held = client.must_get("q", false);
  EXPECT_EQ(client.call<QueuePurgeOk>(QueuePurge{.queue = "q"}).message_count, 2U);
  client.requeue(held.tag);
  EXPECT_EQ(client.drain("q"), Strings{"0"});
}

TEST_F(Declares, ADurableChangeIsAnsweredAfterItsSyncAlsoToWhoeverRepeatsIt) {
  broker.hold_disk();
  client.send(QueueDeclare{.queue = "q", .durable = true});
  other.send(QueueDeclare{.queue = "q", .durable = true});
  EXPECT_FALSE(client.has_reply());
  EXPECT_FALSE(other.has_reply());
  broker.release_disk();
  EXPECT_TRUE(client.has_reply());
  EXPECT_TRUE(other.has_reply());
}

TEST_F(Declares, RepeatingWhatIsSyncedWaitsForNoOtherChange) {
  client.declare_exchange("orders", "direct");
  client.declare_queue("q");
  client.bind("q", "orders", "old");
  broker.hold_disk();
  other.send(QueueBind{.queue = "q", .exchange = "orders", .routing_key = "new"});
  client.declare_exchange("orders", "direct");
  client.declare_queue("q");
  client.bind("q", "orders", "old");
  client.send(QueueBind{.queue = "q", .exchange = "orders", .routing_key = "new"});
  EXPECT_FALSE(client.has_reply());
  EXPECT_FALSE(other.has_reply());
  broker.release_disk();
  client.take_reply<QueueBindOk>();
  other.take_reply<QueueBindOk>();
}

TEST_F(Declares, AChannelThatWaitsForASyncKeepsItsOrderAndHoldsUpNoOther) {
  broker.hold_disk();
  client.send(QueueDeclare{.queue = "durable", .durable = true});
  client.use_channel(2);
  client.declare_queue("transient", {}, false);
  client.use_channel(1);
  client.send(BasicGet{0, "durable"});
  EXPECT_FALSE(client.has_reply());
  broker.release_disk();
  EXPECT_EQ(client.take_reply<QueueDeclareOk>().queue, "durable");
  client.take_reply<BasicGetEmpty>();
}

TEST_F(Scenario, AnotherConnectionsQueueIsLockedAgainstUnbindingOnlyWhereItIsBound) {
  client.call<QueueDeclareOk>(QueueDeclare{.queue = "mine", .exclusive = true});
  client.bind("mine", "amq.direct", "bound");
  const auto unbind = [&](std::string_view key) {
    return refusal([&] { other.call<QueueUnbindOk>(QueueUnbind{0, "mine", "amq.direct", key}); });
  };
  EXPECT_EQ(unbind("absent"), "");
  EXPECT_THAT(unbind("bound"), StartsWith("channel 405"));
}

}  // namespace
}  // namespace leveret::test
