#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

class JobKinds : public Scenario {
 protected:
  JobKinds() : Scenario(tiny_limits()) {}

  void submit(const std::string& body, const std::string& key) {
    client.publish("", "jobs", body, {.headers = {{"x-deduplication-header", key}}});
  }
};

TEST_F(JobKinds, ADuplicateIsDroppedWhileTheFirstIsReadyOutOrWaiting) {
  client.declare_queue(
      "jobs", {{"x-message-deduplication", true}, {"x-delayed-retry-type", "all"}, {"x-delayed-retry-min", 10}});
  submit("first", "a");
  submit("while ready", "a");
  const std::uint64_t tag = other.must_get("jobs", false).tag;
  submit("while out", "a");
  other.requeue(tag);
  submit("while waiting", "a");
  broker.crash(10ms);
  submit("after a crash", "a");
  EXPECT_EQ(client.drain("jobs"), Strings{"first"});
  submit("after it is done", "a");
  client.publish_each("jobs", {"no key", "no key"});
  EXPECT_EQ(client.drain("jobs"), (Strings{"after it is done", "no key", "no key"}));
}

TEST_F(JobKinds, ADuplicateIsConfirmedOnlyOnceTheFirstIsSyncedAndEvenByAFullQueue) {
  client.declare_queue("jobs",
                       {{"x-message-deduplication", true}, {"x-max-length", 1}, {"x-overflow", "reject-publish"}});
  other.select_confirms();
  broker.hold_disk();
  submit("first", "7");
  other.publish("", "jobs", "the same number", {.headers = {{"x-deduplication-header", 7}}});
  EXPECT_THAT(other.take_notices(), IsEmpty());
  broker.release_disk();
  EXPECT_EQ(other.take_notices(), Strings{"ack 1"});
  EXPECT_EQ(client.drain("jobs"), Strings{"first"});
}

TEST_F(JobKinds, OneTransactionEndsAJobAndSubmitsItsNextRun) {
  client.declare_queue("jobs", {{"x-message-deduplication", true}});
  submit("first", "a");
  client.call<TxSelectOk>(TxSelect{});
  client.ack(client.must_get("jobs", false).tag);
  submit("next", "a");
  client.call<TxCommitOk>(TxCommit{});
  EXPECT_EQ(other.drain("jobs"), Strings{"next"});
}

TEST_F(JobKinds, APurgeFreesTheKeysOfAllButTheUnacknowledged) {
  client.declare_queue("jobs", {{"x-message-deduplication", true}});
  for (const std::string& key : numbers(0, 40)) submit("old", key);
  other.must_get("jobs", false);
  client.call<QueuePurgeOk>(QueuePurge{.queue = "jobs"});
  for (const std::string& key : numbers(0, 40)) submit(key, key);
  EXPECT_EQ(client.drain("jobs"), numbers(1, 40));
}

TEST_F(JobKinds, TheNewestComesFirstAndTheOldestIsDropped) {
  for (const char* type : {"classic", "quorum"}) {
    client.declare_queue(type, {{"x-queue-order", "lifo"}, {"x-max-length", 30}, {"x-queue-type", type}});
    client.publish_each(type, numbers(0, 20), {.priority = 9});
    client.publish_each(type, numbers(20, 40));
    broker.restart();
    Strings expected = numbers(10, 40);
    std::ranges::reverse(expected);
    Strings peeked;
    PeekCursor cursor;
    broker.core().find_host("/")->find_queue(type)->backlog().peek(
        cursor, [&](const PeekedMessage& next) { return !peeked.emplace_back(next.message->body()).empty(); });
    EXPECT_EQ(peeked, expected);
    EXPECT_EQ(client.drain(type), expected);
  }
}

TEST_F(JobKinds, TwoKindsTogetherAreRefusedByName) {
  const Fields kinds{
      {"x-conflate", true}, {"x-message-deduplication", true}, {"x-queue-order", "lifo"}, {"x-max-priority", 3}};
  for (auto first = kinds.begin(); first != kinds.end(); ++first) {
    for (auto second = first + 1; second != kinds.end(); ++second) {
      EXPECT_THAT(refusal([&] { client.declare_queue("jobs", {*first, *second}); }),
                  testing::AllOf(StartsWith("channel 406"), HasSubstr(first->first), HasSubstr(second->first)));
    }
    client.declare_queue(first->first, {*first});
    EXPECT_THAT(refusal([&] { client.declare_queue(first->first); }), HasSubstr("inequivalent arg '" + first->first));
  }
}

}  // namespace
}  // namespace leveret::test
