#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

class Conflation : public Scenario {
 protected:
  Conflation() : Scenario(tiny_limits()) { client.declare_queue("dead"); }

  void declare(Fields arguments = {}) {
    arguments.emplace_back("x-conflate", "true");
    client.declare_queue("q", dead_letters_to("dead", arguments));
    client.bind("q", "amq.topic", "#");
  }
  // The key is the body's first letter.
  void send(const Strings& bodies, const PublishOptions& options = {}) {
    for (const std::string& body : bodies) client.publish("amq.topic", body.substr(0, 1), body, options);
  }
};

TEST_F(Conflation, ANewMessageTakesThePlaceOfTheOneWaitingAcrossACrash) {
  declare();
  send({"a1", "b1", "c1", "a2"});
  broker.crash();
  send({"b2", "d1"});
  EXPECT_EQ(client.drain("q"), (Strings{"a2", "b2", "c1", "d1"}));
  EXPECT_THAT(client.drain("dead"), IsEmpty());
  EXPECT_EQ(disk.data_bytes(), 0U);
}

TEST_F(Conflation, TheSameKeyFromAnotherExchangeIsAnotherKey) {
  declare();
  client.bind("q", "amq.direct", "a");
  send({"a1"});
  client.publish("amq.direct", "a", "a2");
  EXPECT_EQ(client.drain("q"), (Strings{"a1", "a2"}));
}

TEST_F(Conflation, TheReplacementKeepsItsOwnDeadline) {
  declare({{"x-message-ttl", 100}});
  send({"a1", "b1"});
  broker.advance(60ms);
  send({"a2"});
  broker.advance(40ms);
  EXPECT_EQ(client.drain("dead"), Strings{"b1"});
  broker.restart(60ms);
  EXPECT_EQ(client.drain("dead"), Strings{"a2"});
}

TEST_F(Conflation, ARequeuedMessageIsDroppedIfANewerOneHasComeEvenIfThatHasGone) {
  declare();
  send({"a1", "b1", "c1"});
  for (int count = 0; count < 3; ++count) client.must_get("q", false);
  send({"a2", "c2"});
  EXPECT_EQ(other.must_get("q").body, "a2");
  client.requeue(3, true);
  EXPECT_TRUE(client.must_get("q").redelivered);
  EXPECT_EQ(client.drain("q"), Strings{"c2"});
  EXPECT_THAT(client.drain("dead"), IsEmpty());
}

TEST_F(Conflation, ARejectedMessageIsDeadLetteredThoughANewerOneHasCome) {
  declare();
  send({"a1"});
  const Received first = client.must_get("q", false);
  send({"a2"});
  client.reject(first.tag);
  EXPECT_EQ(client.drain("dead"), Strings{"a1"});
  EXPECT_EQ(client.drain("q"), Strings{"a2"});
}

TEST_F(Conflation, AnUnacknowledgedMessageComesBackAfterACrashAndATransientOneTakesItsKeyWithIt) {
  declare();
  send({"a1", "b1"});
  client.must_get("q", false);
  send({"b2"}, {.persistent = false});
  broker.crash();
  EXPECT_EQ(client.drain("q"), Strings{"a1"});
}

TEST_F(Conflation, AFullQueueStillTakesAReplacement) {
  declare({{"x-max-length", 1}, {"x-overflow", "reject-publish"}});
  client.select_confirms();
  send({"a1", "b1", "a2"});
  EXPECT_EQ(client.take_notices(), (Strings{"ack 1", "nack 2", "ack 3"}));
  EXPECT_EQ(client.drain("q"), Strings{"a2"});
}

TEST_F(Conflation, EndMarkersAreNeverConflated) {
  declare();
  client.declare_exchange("lvc", "x-lvc");
  client.publish("lvc", "k", "v");
  for (int round = 0; round < 2; ++round)
    client.bind("q", "lvc", "k", {{"x-lvc-snapshot", "only"}, {"x-lvc-end-marker", true}});
  broker.restart();
  EXPECT_EQ(client.drain("q"), (Strings{"v", "", ""}));
}

TEST_F(Conflation, AStalledSubscriberCostsNoDiskBeyondItsKeys) {
  declare();
  client.set_prefetch(1);
  client.consume("q");
  for (const std::string& number : numbers(0, 2000)) send({"abcde"[number.back() % 5] + number});
  EXPECT_EQ(client.message_count("q"), 5U);
  EXPECT_LT(disk.data_bytes(), 2 * tiny_limits().journal.dead_bytes_tolerated);
}

TEST_F(Conflation, WrongArgumentsAreNamed) {
  EXPECT_THAT(refusal([&] { declare({{"x-max-priority", 5}}); }),
              testing::AllOf(StartsWith("channel 406"), HasSubstr("x-conflate"), HasSubstr("x-max-priority")));
  EXPECT_THAT(refusal([&] { client.declare_queue("q", {{"x-conflate", "often"}}); }),
              HasSubstr("invalid arg 'x-conflate'"));
  EXPECT_THAT(refusal([&] { client.declare_queue("dead", {{"x-conflate", true}}); }),
              HasSubstr("inequivalent arg 'x-conflate'"));
}

}  // namespace
}  // namespace leveret::test
