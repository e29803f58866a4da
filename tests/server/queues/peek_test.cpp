#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

class Peeking : public Scenario {
 protected:
  Peeking() : Scenario(tiny_limits()) {}

  Queue& queue(std::string_view name) { return *broker.core().find_host("/")->find_queue(name); }
  // One for each call, as a peek does that has to pause.
  static Strings next(auto& list, PeekCursor& cursor, std::size_t count) {
    Strings bodies;
    const auto take_one = [&](const PeekedMessage& peeked) {
      return bodies.emplace_back(peeked.message->body()).empty();
    };
    while (bodies.size() < count && !list.peek(cursor, take_one)) {
    }
    return bodies;
  }
};

TEST_F(Peeking, ItGoesOnFromItsPlaceWhateverHasLeftTheHead) {
  for (const bool conflates : {false, true}) {
    const std::string name = conflates ? "conflating" : "plain";
    client.declare_queue(name, {{"x-conflate", conflates}});
    client.bind(name, "amq.fanout", "");
    for (const std::string& key : numbers(0, 50)) client.publish("amq.fanout", key, key);
    PeekCursor cursor{.to_skip = 11};
    EXPECT_EQ(next(queue(name).backlog(), cursor, 10), numbers(11, 21));
    for (int taken = 0; taken < 18; ++taken) client.must_get(name);
    EXPECT_EQ(next(queue(name).backlog(), cursor, 100), numbers(21, 50));
  }
}

TEST_F(Peeking, NewestFirstItGoesBackwards) {
  client.declare_queue("q", {{"x-queue-order", "lifo"}});
  client.publish_each("q", numbers(0, 50));
  PeekCursor cursor{.to_skip = 13};
  Strings seen = next(queue("q").backlog(), cursor, 100);
  std::ranges::reverse(seen);
  EXPECT_EQ(seen, numbers(0, 37));
}

TEST_F(Peeking, RetriesComeSoonestFirstAcrossPauses) {
  client.declare_queue("q", {{"x-delayed-retry-type", "all"}, {"x-delayed-retry-min", 1000}});
  client.publish_each("q", numbers(0, 40));
  client.consume("q");
  Strings expected;
  for (std::uint64_t step = 0; step < 40; ++step) {
    client.requeue(step * 17 % 40 + 1);
    expected.push_back(std::to_string(step * 17 % 40));
    broker.advance(1ms);
  }
  PeekCursor cursor;
  EXPECT_EQ(next(*queue("q").retries(), cursor, 100), expected);
}

}  // namespace
}  // namespace leveret::test
