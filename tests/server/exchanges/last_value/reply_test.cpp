#include "tests/support/last_value_scenario.h"

namespace leveret::test {
namespace {

class CacheReplies : public LastValueScenario {
 protected:
  CacheReplies() {
    declare({{"x-lvc-skip-unchanged", true}});
    client.declare_queue("answers");
  }

  static void ask(TestClient& who, std::string_view body, Fields headers = {},
                  const std::string& reply_to = "answers") {
    headers.emplace_back("x-lvc-reply", true);
    who.publish("lvc", "k", body, {.headers = headers, .reply_to = reply_to, .correlation_id = "id"});
  }
  // The result, and then the sum or the error.
  std::string answer(std::string_view body, const Fields& headers = {}) {
    ask(client, body, headers);
    last = other.must_get("answers");
    return last.header("x-lvc-result") + ' ' + last.body + std::string(last.headers()["x-lvc-error"].payload);
  }
  std::string add(std::string_view body) { return answer(body, {{"x-lvc-op", "increment"}}); }

  Received last;
};

TEST_F(CacheReplies, EachOutcomeIsAnsweredWithTheKeysRevision) {
  EXPECT_EQ(answer("1", {{"x-lvc-if-revision", 0}}), "applied ");
  EXPECT_EQ(Properties::of(last.properties)[Property::correlation_id], "id");
  const std::string revision = last.header("x-lvc-revision");
  EXPECT_EQ(answer("1"), "unchanged ");
  EXPECT_EQ(last.header("x-lvc-revision"), revision);
  EXPECT_EQ(answer("2", {{"x-lvc-if-revision", 0}}), "conflict ");
  EXPECT_EQ(last.header("x-lvc-revision"), revision);
  EXPECT_THAT(answer("2", {{"x-lvc-op", "swap"}}), StartsWith("refused invalid header 'x-lvc-op'"));
  EXPECT_EQ(answer("", {{"x-lvc-op", "delete"}, {"x-lvc-if-revision", revision}}), "applied ");
  EXPECT_EQ(answer("", {{"x-lvc-op", "delete"}}), "unchanged ");
  EXPECT_EQ(last.header("x-lvc-revision"), "0");
}

TEST_F(CacheReplies, EveryoneGetsTheSumOfAnIncrement) {
  client.bind("q", "lvc", "k");
  EXPECT_EQ(add("5"), "applied 5");
  EXPECT_EQ(add(" -7\r\n"), "applied -2");
  EXPECT_EQ(add("+0"), "unchanged -2");
  EXPECT_THAT(add("-9223372036854775807"), HasSubstr("overflows"));
  for (const char* body : {"", "1.5", "1 2", "+-1", "9223372036854775808"})
    EXPECT_THAT(add(body), StartsWith("refused invalid increment: its body")) << body;
  EXPECT_EQ(received(), (Strings{"k=5", "k=-2"}));
  put("k", "text");
  EXPECT_THAT(add("1"), HasSubstr("the key's value is not"));
  EXPECT_THAT(refusal([&] { put("k", "1", {{"x-lvc-op", "increment"}, {"CC", Strings{"j"}}}); }),
              HasSubstr("CC or BCC"));
}

TEST_F(CacheReplies, AnAnswerWaitsForTheSyncOfWhatItReports) {
  client.consume("amq.rabbitmq.reply-to", true, "replies");
  broker.hold_disk();
  put("k", "1");
  ask(client, "2", {{"x-lvc-if-revision", 0}}, "amq.rabbitmq.reply-to");
  EXPECT_THAT(client.take_deliveries(), IsEmpty());
  broker.release_disk();
  EXPECT_EQ(client.take_deliveries().at(0).header("x-lvc-result"), "conflict");
}

TEST_F(CacheReplies, ALeadersAnswerWaitsForACommitEvenIfNothingIsWritten) {
  broker.restart_as_leader();
  other.consume("answers", true);
  broker.hold_disk();
  ask(client, "2", {{"x-lvc-if-revision", 7}});
  EXPECT_THAT(other.take_deliveries(), IsEmpty());
  broker.release_disk();
  EXPECT_EQ(other.take_deliveries().size(), 1U);
}

TEST_F(CacheReplies, OnlyTheFirstCacheAnswersAndNotBeforeADelayEnds) {
  client.declare_exchange("later", "x-delayed-message", true, {{"x-delayed-type", "fanout"}});
  client.declare_exchange("copy", "x-lvc");
  client.bind_exchange("lvc", "later", "");
  client.bind_exchange("copy", "lvc", "k");
  client.publish(
      "later", "k", "4",
      {.headers = {{"x-delay", 5}, {"x-lvc-reply", true}, {"x-lvc-op", "increment"}}, .reply_to = "answers"});
  EXPECT_THAT(client.drain("answers"), IsEmpty());
  broker.crash(5ms);
  EXPECT_EQ(client.drain("answers"), Strings{"4"});
}

TEST_F(CacheReplies, TheyGoOnlyWhereThePublisherCouldWrite) {
  broker.import(R"({"users": [{"name": "ann", "password": "x"}],
                    "permissions": [{"user": "ann", "configure": "", "write": "^(lvc|q|amq.fanout)$", "read": ""}]})");
  TestClient ann{broker, {.user = "ann", .password = "x"}};
  EXPECT_THAT(refusal([&] {
                ask(ann, "1");
                ann.set_prefetch(0);
              }),
              HasSubstr("403 ACCESS_REFUSED - a reply to 'answers' needs write access"));
  ask(ann, "2", {}, "q");
  EXPECT_EQ(client.message_count("q"), 1U);

  client.declare_queue("detour",
                       {{"x-message-ttl", 0}, {"x-dead-letter-exchange", "lvc"}, {"x-dead-letter-routing-key", "k"}});
  client.bind("detour", "amq.fanout", "");
  ann.publish("amq.fanout", "", "3", {.headers = {{"x-lvc-reply", true}}, .reply_to = "answers"});
  EXPECT_EQ(client.message_count("answers"), 0U);
  EXPECT_THAT(refusal([&] { put("k", "1", {{"x-lvc-reply", true}}); }), HasSubstr("no reply_to"));
}

}  // namespace
}  // namespace leveret::test
