#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

class StreamQueues : public Scenario {
 protected:
  void declare(Fields arguments = {}) {
    arguments.emplace_back("x-queue-type", "stream");
    client.declare_queue("s", arguments);
  }
  void start_reading(const Fields& arguments, std::uint16_t prefetch = 60'000) {
    other.set_prefetch(prefetch);
    other.consume("s", false, "", arguments);
  }
  Strings read_from(const Fields::value_type::second_type& offset) {
    start_reading({{"x-stream-offset", offset}});
    Strings bodies = other.take_bodies();
    other.close_channel();
    return bodies;
  }
  void publish_at_once(int count, std::size_t padding) {
    Buffer frames;
    for (const std::string& number : numbers(0, count))
      frames.append(client.publish_frames("", "s", number + std::string(padding, ' ')).view());
    client.send_bytes(frames.view());
  }
  [[nodiscard]] const MessageLog& log() { return broker.core().find_host("/")->find_queue("s")->stream()->log(); }
};

TEST_F(StreamQueues, ReadingRemovesNothingAndStartsWhereItIsAskedTo) {
  declare();
  client.publish_each("s", numbers(0, 3));
  broker.advance(90s);
  client.publish_each("s", numbers(3, 5), {.persistent = false, .expiration = "1"});
  broker.crash(10s);
  EXPECT_EQ(read_from("first"), numbers(0, 5));
  EXPECT_EQ(read_from(2), numbers(2, 5));
  EXPECT_EQ(read_from("1m"), numbers(3, 5));
  EXPECT_EQ(read_from("last"), numbers(4, 5));
  EXPECT_THAT(read_from("next"), IsEmpty());
  EXPECT_EQ(client.message_count("s"), 5U);
  EXPECT_THAT(refusal([&] { read_from("yesterday"); }),
              HasSubstr("406 PRECONDITION_FAILED - invalid arg 'x-stream-offset'"));
}

TEST_F(StreamQueues, AReaderGetsOnlyWhatIsSynced) {
  declare();
  start_reading({});
  client.select_confirms();
  broker.hold_disk();
  client.publish("", "s", "first", {.persistent = false, .headers = {{"x-stream-offset", 7}}});
  client.publish("", "s", "second");
  EXPECT_THAT(other.take_bodies(), IsEmpty());
  EXPECT_THAT(client.take_notices(), IsEmpty());
  broker.finish_one_commit();
  const std::vector<Received> deliveries = other.take_deliveries();
  ASSERT_EQ(deliveries.size(), 1U);
  EXPECT_EQ(show(deliveries[0].headers()), "{x-stream-offset: 0}");
  broker.release_disk();
  EXPECT_EQ(other.take_bodies(), Strings{"second"});
}

TEST_F(StreamQueues, AnySettlementOnlyMakesRoom) {
  declare();
  client.publish_each("s", numbers(0, 9));
  start_reading({{"x-stream-offset", "first"}}, 2);
  other.requeue(1);
  other.reject(2);
  other.call<BasicRecoverOk>(BasicRecover{true});
  EXPECT_EQ(other.take_bodies(), numbers(0, 6));
}

TEST_F(StreamQueues, ASlowPublisherDoesNotCostAKeyForEachMessage) {
  declare();
  client.publish_each("s", numbers(0, 5000));
  EXPECT_LT(disk.records_in(storage::Space::log_chunk), 50U);
  broker.crash();
  EXPECT_EQ(read_from("first"), numbers(0, 5000));
}

TEST_F(StreamQueues, ASeekReadsOneBlockAndReadersShareIt) {
  declare();
  for (int second = 0; second < 40; ++second) {
    publish_at_once(200, 1000);
    broker.advance(1s);
  }
  broker.restart();
  const BlockCache& cache = broker.core().paging().block_cache;
  start_reading({{"x-stream-offset", "30s"}}, 1);
  EXPECT_EQ(other.take_deliveries().at(0).header("x-stream-offset"), "2000");
  other.consume("s", false, "second", {{"x-stream-offset", 2001}});
  EXPECT_EQ(cache.misses(), 1U);
}

TEST_F(StreamQueues, ASizeLimitKeepsAtLeastThatMuchAndLetsReadersFinishABurst) {
  declare({{"x-max-length-bytes", 80'000}});
  start_reading({});
  publish_at_once(400, 1000);
  EXPECT_EQ(other.take_bodies().size(), 400U);
  broker.advance(1s);
  EXPECT_GE(log().stored_bytes(), 80'000U);
  EXPECT_LE(log().stored_bytes(), 92'000U);
  EXPECT_LT(disk.data_bytes(), 93'000U);
}

TEST_F(StreamQueues, ASizeLimitCountsALargeMessagesHeaders) {
  declare({{"x-max-length-bytes", 200'000}});
  for (int count = 0; count < 20; ++count) client.publish("", "s", "", {.headers = {{"h", std::string(70'000, 'x')}}});
  broker.advance(1s);
  EXPECT_EQ(log().records(), 3U);
  broker.crash();
  EXPECT_GE(log().stored_bytes(), 210'000U);
}

TEST_F(StreamQueues, MessagesWithManyCcKeysShareBlocks) {
  declare();
  const Strings keys(4, std::string(200, 'k'));
  for (int count = 0; count < 20; ++count) client.publish("", "s", "m", {.headers = {{"BCC", keys}}});
  EXPECT_EQ(log().first_block().records, 20U);
}

TEST_F(StreamQueues, OldMessagesGoAndTheirOffsetsAreNotUsedAgain) {
  declare({{"x-max-age", "80s"}});
  client.publish("", "s", "old");
  broker.advance(11s);
  client.publish("", "s", "newer");
  broker.advance(69s);
  EXPECT_EQ(read_from("first"), Strings{"newer"});
  broker.crash(11s);
  EXPECT_EQ(client.message_count("s"), 0U);
  broker.crash();
  client.publish("", "s", "next");
  EXPECT_EQ(read_from(2), Strings{"next"});
}

TEST_F(StreamQueues, APolicyChangesTheRetentionOfALiveStream) {
  declare({{"x-max-age", "1h"}});
  client.publish("", "s", "old");
  broker.advance(2min);
  broker.import(
      R"({"policies": [{"name": "p", "pattern": "s", "apply-to": "streams", "definition": {"max-age": "1m"}}]})");
  EXPECT_EQ(client.message_count("s"), 0U);
}

TEST_F(StreamQueues, ItTakesDeadLettersAndDelayedMessagesInOneCommit) {
  declare();
  client.declare_queue("jobs", dead_letters_to("s", {{"x-message-ttl", 5}}));
  client.declare_exchange("later", "x-delayed-message", true, {{"x-delayed-type", "fanout"}});
  client.bind("s", "later", "");
  const std::string large(200'000, 'x');
  client.publish("", "jobs", large);
  client.publish("later", "", "delayed", {.headers = {{"x-delay", 9}}});
  broker.hold_disk();
  broker.advance(9ms);
  broker.finish_one_commit();
  broker.crash();
  EXPECT_EQ(read_from("first"), (Strings{large, "delayed"}));
  client.call<QueueDeleteOk>(QueueDelete{.queue = "s"});
  EXPECT_EQ(disk.data_bytes(), 0U);
}

TEST_F(StreamQueues, WhatOnlyOtherQueuesDoIsRefused) {
  EXPECT_THAT(refusal([&] { declare({{"x-conflate", true}}); }), HasSubstr("of queue type rabbit_stream_queue"));
  EXPECT_THAT(refusal([&] { declare({{"x-max-age", "5d"}}); }), HasSubstr("invalid_max_age"));
  declare();
  EXPECT_THAT(refusal([&] { client.get("s"); }), StartsWith("connection 540 NOT_IMPLEMENTED - basic.get"));
  EXPECT_THAT(refusal([&] { client.call<QueuePurgeOk>(QueuePurge{.queue = "s"}); }), HasSubstr("540"));
  EXPECT_THAT(refusal([&] { client.consume("s"); }), HasSubstr("prefetch count is not set"));
  EXPECT_THAT(refusal([&] {
                client.set_prefetch(1);
                client.consume("s", true);
              }),
              HasSubstr("automatic acknowledgement"));
}

}  // namespace
}  // namespace leveret::test
