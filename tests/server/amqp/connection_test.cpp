#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

using namespace std::string_view_literals;
using Connections = Scenario;

TEST_F(Connections, TheGreetingNamesLeveretAndItsCapabilities) {
  client.wire().connect({});
  client.wire().write(protocol_header);
  const auto start = client.take_reply<ConnectionStart>();
  EXPECT_EQ(show(start.server_properties["product"]), "Leveret");
  EXPECT_THAT(show(start.server_properties["version"]), testing::MatchesRegex("[0-9]+(\\.[0-9]+)+"));
  EXPECT_EQ(
      show(start.server_properties["capabilities"]),
      "{publisher_confirms: true, exchange_exchange_bindings: true, basic.nack: true, consumer_cancel_notify: true, "
      "connection.blocked: true, consumer_priorities: true, authentication_failure_close: true, per_consumer_qos: "
      "true, "
      "direct_reply_to: true, paused_consumers: true, original_address: true, reject_with_cause: true}");
  EXPECT_EQ(start.mechanisms.bytes, "PLAIN AMQPLAIN");
}

TEST_F(Connections, AnotherProtocolIsToldOursAndDropped) {
  client.wire().connect({});
  client.wire().write("GET / HTTP/1.1\r\n");
  EXPECT_EQ(client.wire().received().view(), protocol_header);
  EXPECT_TRUE(client.wire().has_ended());
}

TEST_F(Connections, GuestNeedsItsPasswordAndLoopback) {
  EXPECT_THAT(refusal([&] { TestClient(broker, {.password = "wrong"}).connect(); }), StartsWith("connection 403"));
  EXPECT_THAT(refusal([&] { TestClient(broker, {.loopback = false}).connect(); }),
              HasSubstr("only connect via localhost"));
}

TEST_F(Connections, TuningOutsideTheOfferIsRefused) {
  EXPECT_THAT(refusal([&] { TestClient(broker, {.frame_max = 4095}).connect(); }), StartsWith("connection 530"));
  EXPECT_THAT(refusal([&] { TestClient(broker, {.frame_max = 131073}).connect(); }), StartsWith("connection 530"));
}

TEST_F(Connections, AHalfOpenHandshakeTimesOut) {
  client.wire().connect({});
  client.wire().write(protocol_header);
  broker.advance(9999ms);
  EXPECT_TRUE(client.wire().is_connected());
  broker.advance(1ms);
  EXPECT_FALSE(client.wire().is_connected());
}

TEST_F(Connections, HeartbeatsAreSentAndASilentPeerIsDropped) {
  TestClient beating(broker, {.heartbeat = 10});
  beating.declare_queue("q");
  beating.publish("", "q", "held");
  beating.must_get("q", false);
  broker.advance(20s);
  EXPECT_THAT(beating.take_notices(), testing::Contains("heartbeat"));
  beating.send_bytes("\x08\x00\x00\x00\x00\x00\x00\xce"sv);
  broker.advance(20s);
  EXPECT_TRUE(beating.wire().is_connected());
  broker.advance(5s);
  EXPECT_FALSE(beating.wire().is_connected());
  EXPECT_EQ(client.drain("q"), Strings{"held"});
}

TEST_F(Connections, InputMayBeSplitAnywhere) {
  client.declare_queue("q");
  Buffer frames = client.publish_frames("", "q", "first", {.headers = {{"h", 1}}});
  frames.append(client.publish_frames("", "q", "").view());
  for (std::size_t size = 1; size <= frames.size(); ++size) {
    client.wire().set_read_size(size);
    client.send_bytes(frames.view());
    ASSERT_EQ(other.drain("q"), (Strings{"first", ""})) << size;
  }
}

TEST_F(Connections, BrokenFramesCloseOnlyTheirOwnConnection) {
  other.declare_queue("q");
  const auto answer = [&](std::string_view bytes) { return refusal([&] { client.send_bytes(bytes); }); };
  EXPECT_THAT(answer("\x08\x00\x00\x00\x00\x00\x00\x00"sv), StartsWith("connection 501"));
  EXPECT_THAT(answer("\x03\x00\x01\x7f\x00\x00\x00"sv), HasSubstr("larger than frame_max (131072)"));
  EXPECT_THAT(answer("\x01\x00\x01\x00\x00\x00\x04\x00\x32\x00\x0a\xce"sv), HasSubstr("50.10 cannot be decoded"));
  EXPECT_THAT(answer("\x03\x00\x01\x00\x00\x00\x01x\xce"sv), StartsWith("connection 505"));
  EXPECT_THAT(answer("\x01\x00\x09\x00\x00\x00\x04\x00\x3c\x00\x50\xce"sv), StartsWith("connection 504"));
  EXPECT_EQ(other.message_count("q"), 0U);
}

TEST_F(Connections, AMethodThatIsNotBuiltGets540) {
  const auto dtx_select = "\x01\x00\x01\x00\x00\x00\x04\x00\x64\x00\x0a\xce"sv;
  EXPECT_THAT(refusal([&] { client.send_bytes(dtx_select); }), StartsWith("connection 540"));
}

TEST_F(Connections, FramesAfterAChannelErrorAreDiscardedAndOtherChannelsGoOn) {
  client.declare_queue("q");
  client.consume("q", true);
  client.use_channel(2);
  Buffer frames = client.publish_frames("nowhere", "q", "lost");
  frames.append(client.publish_frames("", "q", "discarded").view());
  EXPECT_EQ(refusal([&] { client.send_bytes(frames.view()); }),
            "channel 404 NOT_FOUND - no exchange 'nowhere' in vhost '/'");
  client.publish("", "q", "kept");
  EXPECT_EQ(client.take_bodies(), Strings{"kept"});
}

TEST_F(Connections, StoppingClosesWith320) {
  client.connect();
  broker.restart();
  EXPECT_THAT(refusal([&] { client.take_notices(); }), StartsWith("connection 320"));
}

TEST_F(Connections, AFrozenPeerIsDroppedThoughItsRepliesHaveHeldItUp) {
  TestClient frozen(broker, {.heartbeat = 10});
  frozen.declare_queue("q");
  frozen.wire().set_reading(false);
  for (int count = 0; count < 100; ++count)
    frozen.publish("", "nobody", std::string(100'000, 'x'), {.mandatory = true});
  EXPECT_GT(frozen.wire().unsent_bytes(), 0U);
  broker.advance(25s);
  EXPECT_FALSE(frozen.wire().is_connected());
}

}  // namespace
}  // namespace leveret::test
