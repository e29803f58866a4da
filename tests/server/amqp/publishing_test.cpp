#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

class Publishes : public Scenario {
 protected:
  Publishes() : Scenario({.max_message_bytes = 1U << 20U}) {
    client.declare_queue("q");
    client.select_confirms();
  }
};

TEST_F(Publishes, APersistentMessageIsConfirmedOnlyAfterItsSyncButDeliveredAtOnce) {
  other.consume("q");
  broker.hold_disk();
  client.publish("", "q", "a");
  EXPECT_EQ(other.take_bodies(), Strings{"a"});
  EXPECT_THAT(client.take_notices(), IsEmpty());
  broker.release_disk();
  EXPECT_EQ(client.take_notices(), Strings{"ack 1"});
}

TEST_F(Publishes, OneSyncAndOneFrameCoverAllThatCameDuringTheLastSync) {
  broker.hold_disk();
  const std::size_t commits = disk.commits();
  client.publish_each("q", numbers(0, 100));
  broker.finish_one_commit();
  EXPECT_EQ(client.take_notices(), Strings{"ack 1"});
  broker.release_disk();
  EXPECT_EQ(client.take_notices(), Strings{"ack ..100"});
  EXPECT_EQ(disk.commits(), commits + 2);
}

TEST_F(Publishes, ATransientMessageDoesNotWaitForTheDisk) {
  broker.hold_disk();
  other.publish("", "q", "persistent");
  client.publish("", "q", "transient", {.persistent = false});
  EXPECT_EQ(client.take_notices(), Strings{"ack 1"});
}

TEST_F(Publishes, AMessageSettledBeforeItsCommitIsNeverWritten) {
  other.consume("q", true);
  const std::size_t commits = disk.commits();
  client.publish("", "q", "a");
  EXPECT_EQ(client.take_notices(), Strings{"ack 1"});
  EXPECT_EQ(disk.commits(), commits);
}

TEST_F(Publishes, AnUnroutableMandatoryMessageIsReturnedBeforeItIsConfirmed) {
  client.publish("", "nobody", "a", {.mandatory = true});
  EXPECT_EQ(client.take_notices(), (Strings{"return NO_ROUTE", "ack 1"}));
}

TEST_F(Publishes, BodiesRangeFromEmptyToTheLimitForAnyFrameSize) {
  std::string largest(1U << 20U, '\0');
  for (std::size_t index = 0; index < largest.size(); ++index) largest[index] = static_cast<char>(index % 251);
  TestClient small_frames(broker, {.frame_max = 4096});
  small_frames.consume("q", true);
  client.publish_each("q", {"", largest, "after", largest});
  EXPECT_TRUE(small_frames.take_bodies() == (Strings{"", largest, "after", largest}));
  EXPECT_EQ(refusal([&] { client.publish("", "q", largest + "x"); }),
            "channel 406 PRECONDITION_FAILED - message size 1048577 is larger than configured max size 1048576");
}

TEST_F(Publishes, ABadExpirationIsRefused) {
  const auto fault = [&](const char* text) {
    return refusal([&] { client.publish("", "q", "a", {.expiration = text}); });
  };
  EXPECT_THAT(fault("soon"), HasSubstr("invalid expiration 'soon': no_integer"));
  EXPECT_THAT(fault(""), HasSubstr("no_integer"));
  EXPECT_THAT(fault("-1"), HasSubstr("{value_negative,-1}"));
  EXPECT_THAT(fault("1.5"), HasSubstr(R"({leftover_string,".5"})"));
  EXPECT_THAT(fault("99999999999999999999"), HasSubstr("value_too_large"));
}

TEST_F(Publishes, CcAndBccAddKeysAndBccIsHidden) {
  client.declare_queue("cc");
  client.declare_queue("bcc");
  client.publish("", "q", "a", {.headers = {{"CC", Strings{"cc", "q"}}, {"BCC", Strings{"bcc"}}}});
  for (const char* queue : {"q", "cc", "bcc"}) {
    EXPECT_EQ(show(client.must_get(queue).headers()), "{CC: [cc, q]}");
    EXPECT_EQ(client.message_count(queue), 0U);
  }
  EXPECT_THAT(refusal([&] { client.publish("", "q", "a", {.headers = {{"CC", "cc"}}}); }), StartsWith("channel 406"));
}

TEST_F(Publishes, OneThatIsDeadLetteredOnArrivalWaitsForItsDestinationsSync) {
  client.declare_queue("passing", dead_letters_to("q", {{"x-message-ttl", 0}}), false);
  broker.hold_disk();
  client.publish("", "passing", "a");
  EXPECT_THAT(client.take_notices(), IsEmpty());
  broker.release_disk();
  EXPECT_EQ(client.take_notices(), Strings{"ack 1"});
}

TEST_F(Publishes, EachInARunKeepsItsOwnProperties) {
  for (const char* queue : {"q", "copy"}) client.declare_queue(queue);
  const PublishOptions copied{.headers = {{"BCC", Strings{"copy"}}}};
  const std::vector<PublishOptions> run{copied, copied, {}, {}, {.expiration = "5"}, {.expiration = "7"}, copied};
  std::string frames;
  for (std::size_t index = 0; index < run.size(); ++index)
    frames += client.publish_frames("", "q", std::to_string(index), run[index]).view();
  client.send_bytes(frames);
  broker.advance(6ms);
  EXPECT_EQ(client.drain("q"), (Strings{"0", "1", "2", "3", "5", "6"}));
  EXPECT_EQ(client.drain("copy"), (Strings{"0", "1", "6"}));
}

// Whole publishes are taken in runs, and any others frame by frame.
TEST_F(Publishes, TheOutcomeIsTheSameWholeAsInPieces) {
  client.declare_exchange("prices", "x-lvc");
  const std::vector<std::tuple<std::string, std::string, PublishOptions>> cases{
      {"", "", {}},
      {"", "copied", {.headers = {{"BCC", Strings{"q"}}}}},
      {"amq.direct", "returned", {.mandatory = true}},
      {"absent", "", {}},
      {"amq.rabbitmq.trace", "", {}},
      {"", "", {.expiration = "soon"}},
      {"", "", {.user_id = "another"}},
      {"", "", {.reply_to = "amq.rabbitmq.reply-to"}},
      {"", "", {.headers = {{"CC", 1}}}},
      {"", std::string((1U << 20U) + 1, 'x'), {}},
      {"prices", "", {.headers = {{"x-lvc-op", "unknown"}}}},
  };
  for (const auto& [exchange, body, options] : cases) {
    std::string frames(other.publish_frames("", "q", "before").view());
    frames.append(other.publish_frames(exchange, "q", body, options).view())
        .append(other.publish_frames("", "q", "after").view());
    const auto outcome = [&](std::size_t read_size) {
      TestClient publisher(broker);
      publisher.wire().set_read_size(read_size);
      publisher.declare_queue("q");
      Strings seen{refusal([&] { publisher.send_bytes(frames); })};
      for (const Strings& more : {publisher.take_notices(), client.drain("q")})
        seen.insert(seen.end(), more.begin(), more.end());
      return seen;
    };
    const Strings whole = outcome(frames.size());
    EXPECT_THAT(whole, testing::Contains("before"));
    EXPECT_EQ(whole, outcome(20)) << exchange << ' ' << whole.front();
  }
}

}  // namespace
}  // namespace leveret::test
