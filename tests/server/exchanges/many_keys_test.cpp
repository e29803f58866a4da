#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

class ManyKeys : public Scenario {
 protected:
  ManyKeys() { client.declare_queue("q"); }

  // Gives the exchange 200 bindings that match every message.
  void declare(const std::string& type, const Fields& arguments = {}) {
    client.declare_exchange(type, type, true, arguments);
    for (int number = 0; number < 200; ++number) client.bind("q", type, "#", {{"x-number", number}});
  }
  std::string publish_with(const std::string& exchange, int key_count) {
    return refusal([&] { client.publish(exchange, "k", "", {.headers = {{"BCC", numbers(0, key_count)}}}); });
  }
};

TEST_F(ManyKeys, ATypeThatIgnoresKeysMatchesOnce) {
  for (const std::string type : {"fanout", "headers"}) {
    declare(type);
    EXPECT_EQ(publish_with(type, 5000), "");
    EXPECT_EQ(client.drain("q").size(), 1U);
    EXPECT_EQ(broker.core().find_host("/")->find_exchange(type)->flow().out.read(broker.now()).total, 200U);
  }
}

TEST_F(ManyKeys, PastTheLimitOnMatchesNothingIsRoutedOrKept) {
  declare("topic");
  declare("x-lvc", {{"x-lvc-match", "topic"}});
  for (const std::string type : {"topic", "x-lvc"}) {
    EXPECT_THAT(publish_with(type, 2501), HasSubstr("match more than the limit of 500000 bindings"));
    EXPECT_EQ(disk.data_bytes(), 0U);
    EXPECT_EQ(publish_with(type, 2500), "");
    EXPECT_EQ(client.drain("q").size(), 1U);
  }
}

}  // namespace
}  // namespace leveret::test
