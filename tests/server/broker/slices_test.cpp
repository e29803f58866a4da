#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

class ManualSliceClock final : public SliceClock {
 public:
  [[nodiscard]] std::chrono::nanoseconds exact() const override { return time; }
  [[nodiscard]] std::chrono::nanoseconds coarse() const override { return time; }

  static inline std::chrono::nanoseconds time{};
};

// A fanout whose every match takes a whole slice, and that counts no work.
class SlowExchange final : public ExchangeType {
 public:
  void bind(const Binding& binding) override { bindings_.push_back(&binding); }
  void unbind(const Binding& binding) override { std::erase(bindings_, &binding); }
  void route(std::string_view, const Message&, Matches& out) const override {
    ManualSliceClock::time += Slice::duration;
    out.insert(out.end(), bindings_.begin(), bindings_.end());
  }

 private:
  Matches bindings_;
};

class SlicesByTime : public Scenario {
 protected:
  SlicesByTime() : Scenario({}, with_slow_type()) {
    client.declare_exchange("slow", "x-slow");
    client.declare_queue("out");
    client.bind("out", "slow", "");
    broker.core().scheduler().set_slice_clock(&clock);
  }

  static ExchangeTypes with_slow_type() {
    ExchangeTypes types = built_in_exchange_types();
    types.emplace("x-slow", make_exchange_type<SlowExchange>);
    return types;
  }
  std::uint64_t arrived() { return broker.core().find_host("/")->find_queue("out")->ready_count(); }
  // Leaves fifty letters that are dead, and of which only a few have been routed.
  void expire_fifty() {
    client.declare_queue("q", {{"x-message-ttl", 1}, {"x-dead-letter-exchange", "slow"}});
    client.publish_each("q", numbers(0, 50));
    broker.step_by_hand();
    broker.jump(1ms);
    broker.run_turn();
    ASSERT_GT(arrived(), 0U);
    ASSERT_LT(arrived(), 5U);
  }

  ManualSliceClock clock;
};

TEST_F(SlicesByTime, AConnectionGivesWayHoweverFewMessagesItHasSent) {
  Buffer frames;
  for (const std::string& body : numbers(0, 50)) frames.append(client.publish_frames("slow", "", body).view());
  broker.step_by_hand();
  client.send_bytes(frames.view());
  broker.run_turn();
  EXPECT_LT(arrived(), 5U);
  broker.step_by_hand(false);
  EXPECT_EQ(client.drain("out"), numbers(0, 50));
}

TEST_F(SlicesByTime, DeadLettersThatHadNoTimeFollowInOrder) {
  expire_fifty();
  broker.step_by_hand(false);
  EXPECT_EQ(client.drain("out"), numbers(0, 50));
}

TEST_F(SlicesByTime, ACrashFindsEachOfThoseInOnePlace) {
  expire_fifty();
  broker.crash();
  EXPECT_EQ(client.drain("out"), numbers(0, 50));
  EXPECT_EQ(disk.data_bytes(), 0U);
}

TEST_F(SlicesByTime, PurgingAndDeletingTheirSourceLosesNoneOfThose) {
  expire_fifty();
  client.send(QueuePurge{.queue = "q", .no_wait = true});
  client.send(QueueDelete{.queue = "q", .no_wait = true});
  broker.step_by_hand(false);
  EXPECT_FALSE(client.has_queue("q"));
  EXPECT_EQ(client.drain("out"), numbers(0, 50));
}

TEST_F(SlicesByTime, ARequeueThatGetsNoTimeIsNotOvertaken) {
  client.declare_queue("q", {{"x-single-active-consumer", true}});
  client.publish_each("q", numbers(0, 4));
  client.set_prefetch(2);
  client.consume("q");
  other.consume("q", true);
  broker.jump(1ms);
  broker.core().jobs().run([](Slice&) {
    ManualSliceClock::time += Slice::duration;
    return true;
  });
  client.close_channel();
  EXPECT_EQ(other.take_bodies(), numbers(0, 4));
}

}  // namespace
}  // namespace leveret::test
