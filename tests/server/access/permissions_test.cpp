#include <fmt/format.h>

#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

class Permits : public Scenario {
 protected:
  Permits() {
    broker.import(R"({"vhosts": [{"name": "shop"}], "users": [{"name": "ann", "password": "secret"}]})");
    client.declare_queue("q");
    client.declare_exchange("x", "direct");
  }

  // What is refused, or "" if nothing is, for a user who has only these rights.
  std::string attempt(std::array<const char*, 3> rights, const std::function<void()>& action) {
    broker.import(
        fmt::format(R"({{"permissions": [{{"user": "ann", "configure": "{}", "write": "{}", "read": "{}"}}]}})",
                    rights[0], rights[1], rights[2]));
    const std::string text = refusal(action);
    return text.empty() ? text : text.substr(text.find("- ") + 2, text.find(" in vhost") - text.find("- ") - 2);
  }

  TestClient ann{broker, {.user = "ann", .password = "secret", .loopback = false}};
};

TEST_F(Permits, AUserEntersOnlyVirtualHostsThatItHasRightsIn) {
  EXPECT_EQ(refusal([&] { ann.connect(); }), "connection 530 NOT_ALLOWED - access to vhost '/' refused for user 'ann'");
  EXPECT_THAT(refusal([&] { TestClient(broker, {.host = "none"}).connect(); }), HasSubstr("vhost none not found"));
  EXPECT_THAT(refusal([&] { TestClient(broker, {.user = "nobody"}).connect(); }), StartsWith("connection 403"));
}

TEST_F(Permits, VirtualHostsShareNothing) {
  broker.import(
      R"({"permissions": [{"user": "guest", "vhost": "shop", "configure": ".*", "write": ".*", "read": ".*"}]})");
  TestClient shop(broker, {.host = "shop"});
  shop.declare_queue("q");
  shop.publish("", "q", "for the shop");
  broker.crash();
  EXPECT_FALSE(shop.has_exchange("x"));
  EXPECT_EQ(client.message_count("q"), 0U);
  EXPECT_EQ(shop.drain("q"), Strings{"for the shop"});
}

TEST_F(Permits, EachMethodNeedsWhatItNeedsOnRabbitMq) {
  EXPECT_EQ(attempt({"", "", ""}, [&] { std::ignore = ann.message_count("q"); }), "");
  EXPECT_EQ(attempt({"", ".", "."}, [&] { ann.declare_queue("q"); }), "configure access to queue 'q'");
  EXPECT_EQ(attempt({"", ".", "."}, [&] { ann.send(QueueDelete{0, "q"}); }), "configure access to queue 'q'");
  EXPECT_EQ(attempt({"", ".", "."}, [&] { ann.send(ExchangeDelete{0, "x"}); }), "configure access to exchange 'x'");
  EXPECT_EQ(attempt({".", "x", "."}, [&] { ann.bind("q", "x", ""); }), "write access to queue 'q'");
  EXPECT_EQ(attempt({".", ".", "q"}, [&] { ann.bind("q", "x", ""); }), "read access to exchange 'x'");
  EXPECT_EQ(attempt({"", "q", "x"}, [&] { ann.bind("q", "x", ""); }), "");
  EXPECT_EQ(attempt({".", "^x", "."}, [&] { ann.bind_exchange("amq.topic", "x", ""); }),
            "write access to exchange 'amq.topic'");
  EXPECT_EQ(attempt({".", ".", ""}, [&] { ann.get("q"); }), "read access to queue 'q'");
  EXPECT_EQ(attempt({".", ".", ""}, [&] { ann.consume("q"); }), "read access to queue 'q'");
  EXPECT_EQ(attempt({".", ".", ""}, [&] { ann.send(QueuePurge{0, "q"}); }), "read access to queue 'q'");
  EXPECT_EQ(attempt({".", "^q", "."}, [&] { ann.publish("", "q", ""); }), "write access to exchange 'amq.default'");
  EXPECT_EQ(attempt({".", "^q", "."}, [&] { ann.declare_queue("d", {{"x-dead-letter-exchange", "x"}}); }),
            "write access to exchange 'x'");
  EXPECT_EQ(
      attempt({".", "^q", "."}, [&] { ann.declare_exchange("a", "direct", true, {{"alternate-exchange", "x"}}); }),
      "write access to exchange 'x'");
}

TEST_F(Permits, ARightThatIsTakenAwayStopsALivePublisher) {
  EXPECT_EQ(attempt({"", "^(?!amq)", ""}, [&] { ann.publish("x", "", ""); }), "");
  EXPECT_EQ(attempt({"", "", ""}, [&] { ann.publish("x", "", ""); }), "write access to exchange 'x'");
}

TEST_F(Permits, OnlyAnImpersonatorMayGiveAnotherUserId) {
  client.publish("", "q", "own", {.user_id = "guest"});
  EXPECT_THAT(refusal([&] { client.publish("", "q", "forged", {.user_id = "ann"}); }),
              HasSubstr("user_id property set to 'ann' but authenticated user was 'guest'"));
  broker.import(R"({"users": [{"name": "guest", "password": "guest", "tags": "impersonator"}]})");
  client.publish("", "q", "allowed", {.user_id = "ann"});
  EXPECT_EQ(client.drain("q"), (Strings{"own", "allowed"}));
}

TEST_F(Permits, AUserWithoutAPasswordCannotLogIn) {
  broker.import(R"({"users": [{"name": "guest", "password_hash": ""}]})");
  EXPECT_THAT(refusal([&] { TestClient(broker, {.password = ""}).connect(); }), StartsWith("connection 403"));
}

TEST_F(Permits, APatternThatBacktracksWithoutEndAllowsNothing) {
  const std::string name = std::string(200, 'a') + "!";
  EXPECT_THAT(attempt({"^(a+)+$", "", ""}, [&] { ann.declare_queue(name); }), StartsWith("configure access"));
}

}  // namespace
}  // namespace leveret::test
