#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

class BodyRoom : public Scenario {
 protected:
  explicit BodyRoom(const Limits& limits = {}) : Scenario(limits) {
    client.declare_queue("q");
    client.wire().spare_copies();
    client.wire().set_read_size(512);
    other.wire().spare_copies();
  }

  static std::string body_of(std::size_t size) {
    std::string body(size, '\0');
    for (std::size_t index = 0; index < size; ++index) body[index] = static_cast<char>(index % 251);
    return body;
  }
};

TEST_F(BodyRoom, LargeBodiesArriveWholeAndNearlyAllUncopied) {
  const Strings bodies{body_of(65'536), "small", body_of(131'064), body_of(131'065), body_of(3'000'000)};
  other.consume("q", true);
  client.select_confirms();
  client.publish_each("q", bodies);
  EXPECT_TRUE(other.take_bodies() == bodies);
  EXPECT_THAT(client.take_notices().back(), testing::EndsWith("5"));
  EXPECT_GT(client.wire().uncopied_bytes(), 3'300'000U);
}

TEST_F(BodyRoom, AFrameWithAWrongEndPublishesNothing) {
  std::string frames(client.publish_frames("", "q", body_of(65'536)).view());
  frames.back() = 'x';
  EXPECT_THAT(refusal([&] { client.send_bytes(frames); }), HasSubstr("does not end with 0xCE"));
  EXPECT_GT(client.wire().uncopied_bytes(), 0U);
  EXPECT_EQ(other.message_count("q"), 0U);
}

TEST_F(BodyRoom, AFrameLongerThanItsHeaderDeclaredIsRefused) {
  Buffer frames;
  write_method(frames, 1, BasicPublish{0, "", "q"});
  write_content_header(frames, 1, 60'000, {"\0\0", 2});
  write_body(frames, 1, body_of(60'001), 131'072);
  EXPECT_THAT(refusal([&] { client.send_bytes(frames.view()); }), HasSubstr("1 bytes longer than its header"));
}

TEST_F(BodyRoom, TheRestOfAFrameIsPassedOverIfItsChannelIsClosedMeanwhile) {
  client.declare_queue("slow", {{"x-consumer-timeout", 1000}});
  client.consume("slow");
  client.publish("", "slow", "never acknowledged");
  const Buffer frames = client.publish_frames("", "q", body_of(100'000));
  client.wire().write(frames.view().substr(0, 30'000));
  ASSERT_GT(client.wire().uncopied_bytes(), 0U);
  broker.advance(2s);
  EXPECT_THAT(refusal([&] { client.send_bytes(frames.view().substr(30'000)); }), StartsWith("channel 406"));
  EXPECT_FALSE(client.wire().has_ended());
  EXPECT_EQ(client.message_count("q"), 0U);
}

class BodyRoomLimit : public BodyRoom {
 protected:
  BodyRoomLimit() : BodyRoom({.max_message_bytes = 200'000, .unfinished_body_bytes = 50'000}) {}
};

TEST_F(BodyRoomLimit, UnfinishedBodiesStillCountAgainstTheirConnection) {
  const auto start_body = [&](ChannelNumber channel) {
    client.use_channel(channel);
    client.send(BasicPublish{0, "", "q"});
    Buffer frames;
    write_content_header(frames, channel, 200'000, {"\0\0", 2});
    write_body(frames, channel, body_of(100'000), 131'072);
    client.send_bytes(frames.view());
  };
  start_body(1);
  start_body(2);
  EXPECT_THAT(refusal([&] { start_body(3); }), HasSubstr("exceed the limit of 250000 bytes"));
}

}  // namespace
}  // namespace leveret::test
