#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

class RejectionsWithACause : public Scenario {
 protected:
  RejectionsWithACause() {
    other.declare_queue("parked");
    other.declare_queue("q", dead_letters_to("parked", {{"x-delivery-limit", 1}}));
    other.publish("", "q", "job", {.headers = {{"x-failure-old", "stale"}, {"own", 1}}});
  }

  void give_up(const Fields& headers) {
    client.publish("amq.leveret.reject", std::to_string(client.must_get("q", false).tag), "", {.headers = headers});
  }
};

TEST_F(RejectionsWithACause, OnlyTheCauseIsAddedAndItReplacesAnEarlierOne) {
  client.select_confirms();
  give_up({{"x-failure-reason", "exit status 3"}, {"own", 2}});
  EXPECT_EQ(client.take_notices(), Strings{"ack 1"});
  broker.crash();
  const Received letter = client.must_get("parked");
  EXPECT_EQ(letter.header("x-failure-reason") + letter.header("own") + letter.header("x-last-death-reason"),
            "exit status 31rejected");
  EXPECT_FALSE(letter.headers().find("x-failure-old"));
}

TEST_F(RejectionsWithACause, ARequeuedMessageGetsOnlyTheCauseThatMeetsItsDeliveryLimit) {
  give_up({{"requeue", true}, {"x-failure-first", 1}});
  give_up({{"requeue", true}, {"x-failure-last", 2}});
  const Received letter = client.must_get("parked");
  EXPECT_EQ(letter.header("x-failure-last") + letter.header("x-last-death-reason"), "2delivery_limit");
  EXPECT_FALSE(letter.headers().find("x-failure-first"));
}

TEST_F(RejectionsWithACause, NeitherAnAlarmNorALimitNorALackOfWriteAccessStopsOne) {
  broker.import(R"({"permissions": [{"user": "guest", "configure": "", "write": "", "read": ".*"}],
      "parameters": [{"component": "vhost-limits", "value": {"max-stored-bytes": 0}}]})");
  broker.core().gate().set_alarm(Alarm::memory, true);
  give_up({{"x-failure-reason", "it timed out"}});
  EXPECT_EQ(other.must_get("parked").header("x-failure-reason"), "it timed out");
}

TEST_F(RejectionsWithACause, AFaultyOneIsNamedAndTheMessageIsNotLost) {
  const auto send = [&](std::string_view key, std::string_view body, const Fields& headers = {}) {
    return refusal([&] {
      client.publish("amq.leveret.reject", key, body, {.headers = headers});
      std::ignore = client.message_count("q");
    });
  };
  EXPECT_THAT(send("1x", ""), HasSubstr("must be a delivery tag"));
  EXPECT_THAT(send("1", "body"), HasSubstr("must be empty"));
  EXPECT_THAT(send("1", "", {{"requeue", "perhaps"}}), HasSubstr("true or false"));
  EXPECT_THAT(send("7", ""), HasSubstr("unknown delivery tag 7"));
  std::ignore = client.must_get("q", false);
  EXPECT_THAT(send("1", "", {{"x-failure-output", std::string(9000, 'x')}}), HasSubstr("limit of 8 KiB"));
  EXPECT_EQ(other.drain("q"), Strings{"job"});
}

}  // namespace
}  // namespace leveret::test
