#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

class Delays : public Scenario {
 protected:
  Delays() : Scenario(tiny_limits()) {
    client.declare_exchange("later", "x-delayed-message", true, {{"x-delayed-type", "topic"}});
    client.declare_queue("jobs");
    client.bind("jobs", "later", "job.*");
  }

  void delay(const std::string& body, std::int64_t milliseconds) {
    client.publish("later", "job.a", body, {.headers = {{"x-delay", milliseconds}}});
  }
};

TEST_F(Delays, EachComesAtItsOwnTimeWithItsDelayNegated) {
  delay("slow", 500);
  client.publish("later", "job.b", "quick", {.headers = {{"x-delay", "20"}, {"kept", true}}});
  broker.advance(19ms);
  EXPECT_EQ(client.message_count("jobs"), 0U);
  broker.advance(1ms);
  const Received quick = client.must_get("jobs");
  EXPECT_EQ(quick.exchange + ' ' + quick.routing_key + ' ' + show(quick.headers()),
            "later job.b {kept: true, x-delay: -20}");
  broker.advance(480ms);
  EXPECT_EQ(client.drain("jobs"), Strings{"slow"});
}

TEST_F(Delays, WithoutAPositiveDelayItIsRoutedAtOnce) {
  delay("zero", 0);
  delay("negative", -5);
  client.publish("later", "job.a", "words", {.headers = {{"x-delay", "soon"}}});
  client.publish("later", "job.a", "none");
  delay("longest", std::numeric_limits<std::int64_t>::max());
  EXPECT_EQ(client.drain("jobs"), (Strings{"zero", "negative", "words", "none"}));
}

TEST_F(Delays, ItIsConfirmedWhenSyncedAndRoutedByTheBindingsOfItsTime) {
  other.select_confirms();
  broker.hold_disk();
  other.publish("later", "new", "job", {.mandatory = true, .headers = {{"x-delay", 50}}});
  EXPECT_THAT(other.take_notices(), IsEmpty());
  broker.release_disk();
  EXPECT_EQ(other.take_notices(), Strings{"ack 1"});
  client.bind("jobs", "later", "new");
  broker.advance(50ms);
  EXPECT_EQ(client.drain("jobs"), Strings{"job"});
}

TEST_F(Delays, ACrashAtAnyCommitLeavesEachInExactlyOnePlace) {
  for (int commits = 0; commits < 6; ++commits) {
    for (int number = 0; number < 40; ++number) delay(std::to_string(number), 10 + number);
    broker.hold_disk();
    for (int done = 0; done < commits; ++done) {
      broker.advance(12ms);
      broker.finish_one_commit();
    }
    broker.crash();
    broker.release_disk();
    broker.advance(50ms);
    EXPECT_EQ(client.drain("jobs"), numbers(0, 40)) << commits;
  }
}

TEST_F(Delays, OneThatNoQueueTakesGoesToTheAlternateExchangeOrIsCounted) {
  client.declare_exchange("caught", "x-delayed-message", true,
                          {{"x-delayed-type", "direct"}, {"alternate-exchange", "amq.fanout"}});
  client.bind("jobs", "amq.fanout", "");
  for (const char* exchange : {"later", "caught"})
    client.publish(exchange, "unbound", exchange, {.headers = {{"x-delay", 5}}});
  EXPECT_EQ(client.message_count("jobs"), 0U);
  broker.advance(5ms);
  EXPECT_EQ(client.drain("jobs"), Strings{"caught"});
  EXPECT_EQ(broker.core().statistics().delayed_not_taken, 1U);
}

TEST_F(Delays, DeletingTheExchangeLeavesNothingOnDisk) {
  for (const std::string& body : numbers(0, 100)) delay(body, 1000);
  client.call<ExchangeDeleteOk>(ExchangeDelete{.exchange = "later"});
  EXPECT_EQ(disk.data_bytes(), 0U);
  broker.restart(1s);
  EXPECT_THAT(client.drain("jobs"), IsEmpty());
}

TEST_F(Delays, TheInnerTypeMustOnlyMatchAndStayTheSame) {
  for (const char* type : {"", "x-lvc", "x-delayed-message"}) {
    EXPECT_THAT(
        refusal([&] { client.declare_exchange("wrong", "x-delayed-message", true, {{"x-delayed-type", type}}); }),
        HasSubstr("'x-delayed-type' must be"));
  }
  EXPECT_THAT(
      refusal([&] { client.declare_exchange("later", "x-delayed-message", true, {{"x-delayed-type", "direct"}}); }),
      HasSubstr("inequivalent arg 'x-delayed-type'"));
}

TEST_F(Delays, ThoseThatMeetAFullQueueWaitInOrderAndHoldUpNoOtherQueue) {
  client.declare_queue("full", {{"x-max-length", 2}, {"x-overflow", "reject-publish"}});
  client.bind("full", "later", "#");
  for (const std::string& body : numbers(0, 30)) delay(body, 5);
  broker.advance(5ms);
  EXPECT_EQ(client.drain("jobs"), numbers(0, 30));
  EXPECT_EQ(client.message_count("full"), 2U);
  broker.crash();
  EXPECT_EQ(client.drain("full"), numbers(0, 30));
  EXPECT_THAT(client.drain("jobs"), IsEmpty());
  EXPECT_EQ(disk.data_bytes(), 0U);
}

TEST_F(Delays, ThoseThatAwaitRoomComeWhenTheLimitIsRaisedAndGoWithAPurge) {
  const auto limit = [&](const std::string& length) {
    broker.import(
        R"({"policies": [{"name": "p", "pattern": "jobs", "definition": {"overflow": "reject-publish", "max-length": )" +
        length + "}}]}");
  };
  limit("0");
  for (const std::string& body : numbers(0, 30)) delay(body, 5);
  broker.advance(5ms);
  limit("20");
  EXPECT_EQ(client.message_count("jobs"), 20U);
  EXPECT_EQ(client.call<QueuePurgeOk>(QueuePurge{.queue = "jobs"}).message_count, 30U);
  EXPECT_THAT(client.drain("jobs"), IsEmpty());
}

TEST_F(Delays, OneThatAwaitsRoomIsNotOvertakenByASmallerPublish) {
  client.declare_queue("full", {{"x-max-length-bytes", 10}, {"x-overflow", "reject-publish"}});
  client.bind("full", "later", "#");
  client.publish("", "full", "filler");
  delay("older", 5);
  broker.advance(5ms);
  client.select_confirms();
  client.publish("", "full", "new");
  EXPECT_EQ(client.take_notices(), Strings{"nack 1"});
  EXPECT_EQ(client.drain("full"), (Strings{"filler", "older"}));
}

TEST_F(Delays, ADuplicateIsDroppedThoughOthersAwaitRoom) {
  client.declare_queue("unique",
                       {{"x-max-length", 1}, {"x-overflow", "reject-publish"}, {"x-message-deduplication", true}});
  client.bind("unique", "later", "unique");
  std::int64_t milliseconds = 0;
  for (const char* job : {"a", "b", "a"})
    client.publish("later", "unique", job, {.headers = {{"x-delay", ++milliseconds}, {"x-deduplication-header", job}}});
  broker.advance(5ms);
  EXPECT_EQ(client.drain("unique"), (Strings{"a", "b"}));
}

TEST_F(Delays, OneThatALoweredLimitCanNeverFitHoldsUpNoOther) {
  const auto limit = [&](const std::string& bytes) {
    broker.import(R"({"policies": [{"name": "p", "pattern": "jobs",
                                    "definition": {"overflow": "reject-publish", "max-length-bytes": )" +
                  bytes + "}}]}");
  };
  limit("10");
  for (const char* body : {"filler", "too long", "fits"}) delay(body, 5);
  broker.advance(5ms);
  limit("7");
  EXPECT_EQ(client.drain("jobs"), (Strings{"filler", "fits"}));
  EXPECT_EQ(broker.core().statistics().losses.of(DropReason::refused), 1U);
}

TEST_F(Delays, ThoseWithOneDelayKeepTheirOrderWhenTheyAreLateAndOnDisk) {
  for (const std::string& body : numbers(0, 100)) {
    delay(body, 5000);
    if (body.size() == 2 && body >= "90") client.publish("later", "other", "", {.headers = {{"x-delay", 3000}}});
  }
  for (int count = 0; count < 100; ++count) delay("much later", 500'000);
  broker.jump(6s);
  broker.settle();
  EXPECT_EQ(client.drain("jobs"), numbers(0, 100));
}

TEST_F(Delays, AConflatingQueueGetsTheDocumentAndOthersThePatch) {
  client.declare_exchange("cache", "x-lvc");
  client.bind_exchange("later", "cache", "job.a");
  client.declare_queue("slow", {{"x-conflate", true}});
  client.bind("slow", "later", "#");
  for (const char* patch : {R"({"a":1})", R"({"b":2})"})
    client.publish("cache", "job.a", patch, {.headers = {{"x-lvc-op", "merge"}, {"x-delay", 5}}});
  broker.crash();
  broker.advance(5ms);
  const Received document = client.must_get("slow");
  EXPECT_EQ(document.body + show(document.headers()), R"({"a":1,"b":2}{x-delay: -5})");
  EXPECT_EQ(client.drain("jobs"), (Strings{R"({"a":1})", R"({"b":2})"}));
}

}  // namespace
}  // namespace leveret::test
