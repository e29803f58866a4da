#include <fmt/format.h>

#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

// Ann may write her own keys, and read those and the public ones.
class TopicRights : public Scenario, public testing::WithParamInterface<const char*> {
 protected:
  TopicRights() {
    client.declare_exchange("x", GetParam(), true, {{"x-lvc-match", "topic"}, {"x-delayed-type", "topic"}});
    client.declare_queue("all");
    client.bind("all", "x", "#");
    broker.import(R"({"users": [{"name": "a.n", "password": "p"}],
        "permissions": [{"user": "a.n", "configure": ".*", "write": ".*", "read": ".*"}]})");
    restrict_her("x");
    ann.declare_queue("hers");
  }

  void restrict_her(std::string_view exchange) {
    broker.import(fmt::format(R"({{"topic_permissions": [{{"user": "a.n", "exchange": "{}", {}}}]}})", exchange,
                              R"-("write": "^{username}/", "read": "^({username}|{vhost}public)/")-"));
  }
  std::string publish(std::string_view exchange, std::string_view key, const Fields& headers = {}) {
    return refusal([&] {
      ann.publish(exchange, key, key, {.headers = headers});
      std::ignore = ann.message_count("hers");
    });
  }

  TestClient ann{broker, {.user = "a.n", .password = "p"}};
};

INSTANTIATE_TEST_SUITE_P(Types, TopicRights, testing::Values("topic", "x-lvc", "x-delayed-message"));

TEST_P(TopicRights, EveryKeyOfAPublishMustBeAllowedEvenAfterACrash) {
  broker.crash();
  EXPECT_EQ(publish("x", "a.n/1", {{"CC", Strings{"a.n/2"}}}), "");
  EXPECT_EQ(
      publish("x", "bob/1"),
      "channel 403 ACCESS_REFUSED - write access to topic 'bob/1' in exchange 'x' in vhost '/' refused for user 'a.n'");
  for (const char* header : {"CC", "BCC"})
    EXPECT_THAT(publish("x", "a.n/3", {{header, Strings{"bob/2"}}}), HasSubstr("'bob/2'"));
  EXPECT_THAT(publish("x", "aXn/1"), HasSubstr("403")) << "the dot in her name is no wildcard";
  EXPECT_EQ(client.drain("all"), Strings{"a.n/1"});
}

TEST_P(TopicRights, AConfirmedChannelIsToldWhyAndATransactionIsRefusedBeforeItsCommit) {
  ann.select_confirms();
  EXPECT_THAT(publish("x", "bob/1"), HasSubstr("403"));
  ann.call<TxSelectOk>(TxSelect{});
  EXPECT_EQ(publish("x", "a.n/1"), "");
  EXPECT_THAT(publish("x", "bob/1"), HasSubstr("403"));
  EXPECT_THAT(client.drain("all"), IsEmpty());
}

TEST_P(TopicRights, ABindingsKeyMustBeReadable) {
  ann.bind("hers", "x", "/public/1");
  EXPECT_THAT(refusal([&] { ann.bind("hers", "x", "#"); }), HasSubstr("read access to topic '#'"));
  EXPECT_THAT(refusal([&] { ann.bind("hers", "x", "#", {{"x-lvc-snapshot", "only"}}); }), HasSubstr("read access"));
  EXPECT_THAT(refusal([&] { ann.bind_exchange("amq.fanout", "x", "bob/1"); }), HasSubstr("read access"));
  EXPECT_THAT(
      refusal([&] { ann.call<QueueUnbindOk>(QueueUnbind{.queue = "all", .exchange = "x", .routing_key = "#"}); }),
      HasSubstr("read access"));
}

TEST_P(TopicRights, OnlyACacheIsGuardedAgainstWaysRound) {
  const bool is_cache = GetParam() == std::string_view("x-lvc");
  const std::vector<std::function<void()>> ways{
      [&] { ann.bind_exchange("x", "amq.direct", "bob/1"); },
      [&] { ann.declare_exchange("spill", "direct", true, {{"alternate-exchange", "x"}}); },
      [&] { ann.declare_queue("any", {{"x-dead-letter-exchange", "x"}}); },
      [&] { ann.declare_queue("bobs", {{"x-dead-letter-exchange", "x"}, {"x-dead-letter-routing-key", "bob/1"}}); }};
  for (const auto& way : ways) EXPECT_EQ(refusal(way).starts_with("channel 403"), is_cache);
  ann.declare_queue("own", {{"x-dead-letter-exchange", "x"}, {"x-dead-letter-routing-key", "a.n/1"}});

  client.bind_exchange("x", "amq.fanout", "");
  EXPECT_EQ(publish("amq.fanout", "a.n/1"), "");
  EXPECT_EQ(publish("amq.fanout", "bob/1").empty(), !is_cache);
  EXPECT_EQ(client.drain("all").size(), is_cache ? 1U : 2U);

  client.bind_exchange("amq.fanout", "amq.match", "");
  EXPECT_EQ(refusal([&] { ann.declare_queue("far", {{"x-dead-letter-exchange", "amq.match"}}); }).empty(), !is_cache);
  EXPECT_EQ(refusal([&] { ann.bind_exchange("amq.fanout", "amq.topic", "#"); }).empty(), !is_cache);
}

TEST_P(TopicRights, ACacheIsGuardedAgainstACommitThatOutlastsItsConnection) {
  client.bind_exchange("x", "amq.fanout", "");
  ann.call<TxSelectOk>(TxSelect{});
  const std::size_t allowed = 2 * Limits().work_per_slice;
  for (std::size_t count = 0; count < allowed; ++count) ann.publish("amq.fanout", "a.n/1", "");
  ann.publish("amq.fanout", "bob/1", "");
  broker.step_by_hand();
  ann.send(TxCommit{});
  ASSERT_TRUE(broker.run_turn());
  ann.wire().disconnect();
  broker.step_by_hand(false);
  broker.settle();
  EXPECT_EQ(client.message_count("all"), allowed + (GetParam() == std::string_view("x-lvc") ? 0 : 1));
}

TEST_P(TopicRights, ADirectExchangeIgnoresThem) {
  restrict_her("amq.direct");
  ann.bind("hers", "amq.direct", "bob/1");
  EXPECT_EQ(publish("amq.direct", "bob/1"), "");
  EXPECT_EQ(ann.drain("hers"), Strings{"bob/1"});
}

}  // namespace
}  // namespace leveret::test
