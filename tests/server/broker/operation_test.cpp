#include "server/base/operation.h"

#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

class Operations : public Scenario {
 protected:
  Operations() {
    client.declare_queue("dead");
    client.declare_queue("q", dead_letters_to("dead"));
    client.publish("", "q", "job");
  }

  Queue& queue(std::string_view name) { return *broker.core().find_host("/")->find_queue(name); }
  void reject_first() { queue("q").reject(queue("q").get().value_or(Delivery()).handle); }
};

TEST_F(Operations, NoCommitIsCutWhileOneIsOpenAndItsEndFinishesTheMove) {
  Operation operation(broker.core().scheduler());
  reject_first();
  EXPECT_EQ(queue("dead").ready_count(), 0U);
  EXPECT_EQ(broker.core().cut_commit(), nullptr);
  operation.end();
  EXPECT_EQ(queue("dead").ready_count(), 1U);
  broker.settle();
  broker.crash();
  EXPECT_EQ(client.drain("dead"), Strings{"job"});
}

TEST_F(Operations, OneThatAnExceptionEndsIsFinishedBeforeTheNextCommit) {
  const auto fail = [this] {
    const Operation operation(broker.core().scheduler());
    reject_first();
    throw std::runtime_error("the request failed");
  };
  EXPECT_THROW(fail(), std::runtime_error);
  EXPECT_EQ(broker.core().cut_commit(), nullptr);
  broker.settle();
  broker.crash();
  EXPECT_EQ(client.drain("dead"), Strings{"job"});
  EXPECT_THAT(client.drain("q"), IsEmpty());
}

}  // namespace
}  // namespace leveret::test
