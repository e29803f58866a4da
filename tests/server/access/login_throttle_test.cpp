#include "server/access/login_throttle.h"

#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

class LoginThrottles : public Scenario {
 protected:
  void fail(int times, std::string_view user = "ann", std::string_view address = "a") {
    for (int time = 0; time < times; ++time) throttle.note_failure(address, user, now);
  }
  // Returns -1 for a refusal.
  std::int64_t wait(std::string_view user = "ann", std::string_view address = "a") {
    const std::optional<TimePoint> turn = throttle.take_turn(address, user, now);
    return turn ? std::chrono::floor<Milliseconds>(*turn - now).count() : -1;
  }

  LoginThrottle throttle;
  TimePoint now = TestBroker::start_time;
};

TEST_F(LoginThrottles, TheWaitDoublesFromTheFifthFailureUpToALimit) {
  fail(4);
  EXPECT_EQ(wait(), 0);
  for (const std::int64_t expected : {100, 200, 400, 800, 1600, 2000, 2000}) {
    fail(1);
    EXPECT_EQ(wait(), expected);
    now += Milliseconds(expected);
  }
}

TEST_F(LoginThrottles, GuessesAtOnceTakeTurnsUntilTooManyWait) {
  fail(50);
  for (const std::int64_t expected : {2000, 4000, 6000, 8000, -1, -1}) EXPECT_EQ(wait(), expected);
}

TEST_F(LoginThrottles, AfterManyNamesHaveFailedOneThatSucceedsWaitsNoMoreUntilItFails) {
  for (const std::string& name : numbers(0, 20)) fail(1, name);
  EXPECT_EQ(wait(), 2000);
  throttle.note_success("a", "ann");
  EXPECT_EQ(wait(), 0);
  fail(1);
  EXPECT_GT(wait(), 0);
}

TEST_F(LoginThrottles, OtherAddressesAndOtherNamesDoNotWait) {
  fail(50);
  EXPECT_EQ(wait("ann", "b"), 0);
  EXPECT_EQ(wait("bob"), 0);
}

TEST_F(LoginThrottles, AnAddressThatTriesManyNamesWaitsWithAnyName) {
  for (const std::string& name : numbers(0, LoginThrottle::most_names)) fail(1, name);
  throttle.note_success("a", "own");
  EXPECT_EQ(wait("new"), 2000);
}

TEST_F(LoginThrottles, OnlyThatNamesSuccessOrTimeForgivesIt) {
  fail(50);
  throttle.note_success("a", "bob");
  EXPECT_EQ(wait(), 2000);
  throttle.note_success("a", "ann");
  EXPECT_EQ(wait(), 0);
  fail(50);
  now += LoginThrottle::memory;
  fail(1);
  EXPECT_EQ(wait(), 0);
}

TEST_F(LoginThrottles, WhenItIsFullTheIdlestAddressesAreForgotten) {
  fail(50, "ann", "old");
  for (const std::string& address : numbers(0, LoginThrottle::most_addresses - 2)) {
    now += 1us;
    fail(1, "ann", address);
  }
  fail(50);
  fail(1, "ann", "new");
  EXPECT_EQ(wait("ann", "old"), 0);
  EXPECT_EQ(wait(), 2000);
}

TEST_F(LoginThrottles, EvenTheRightPasswordIsAnsweredOnlyInItsTurn) {
  broker.import(R"({"users": [{"name": "ann", "password": "right"}]})");
  for (int guess = 0; guess < 5; ++guess)
    EXPECT_THAT(refusal([&] { TestClient(broker, {.user = "ann", .password = "wrong"}).connect(); }), HasSubstr("403"));
  client.connect();

  Wire wire(broker);
  wire.connect({"test"});
  wire.write(protocol_header);
  wire.received().clear();
  Buffer frame;
  write_method(frame, 0, ConnectionStartOk{{}, "PLAIN", {std::string_view("\0ann\0right", 10)}, "en_US"});
  wire.write(frame.view());
  broker.advance(99ms);
  EXPECT_TRUE(wire.received().empty());
  broker.advance(1ms);
  EXPECT_FALSE(wire.received().empty() || wire.has_ended());
}

}  // namespace
}  // namespace leveret::test
