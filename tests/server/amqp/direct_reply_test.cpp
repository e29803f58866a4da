#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

class DirectReplies : public Scenario {
 protected:
  static constexpr const char* pseudo_queue = "amq.rabbitmq.reply-to";

  DirectReplies() { other.declare_queue("requests"); }

  std::string ask() {
    client.publish("", "requests", "question", {.reply_to = pseudo_queue});
    return std::string(Properties::of(other.must_get("requests").properties)[Property::reply_to]);
  }
};

TEST_F(DirectReplies, TheAddressLeadsToTheRequesterForAsLongAsItConsumes) {
  EXPECT_TRUE(client.has_queue(pseudo_queue));
  client.consume(pseudo_queue, true);
  const std::string address = ask();
  other.publish("", address, "answer", {.mandatory = true});
  EXPECT_EQ(client.take_bodies(), Strings{"answer"});
  EXPECT_TRUE(other.has_queue(address));

  client.close_channel();
  other.publish("", address, "late", {.mandatory = true});
  EXPECT_EQ(other.take_notices(), Strings{"return NO_ROUTE"});
  EXPECT_FALSE(other.has_queue(address));
}

TEST_F(DirectReplies, TheAddressIsNoQueueThatClientsCanRead) {
  client.consume(pseudo_queue, true);
  const std::string address = ask();
  EXPECT_THAT(refusal([&] { other.consume(address); }), StartsWith("channel 404"));
}

TEST_F(DirectReplies, MisuseIsNamed) {
  EXPECT_THAT(refusal([&] { ask(); }), HasSubstr("fast reply consumer does not exist"));
  EXPECT_THAT(refusal([&] { client.consume(pseudo_queue); }), HasSubstr("reply consumer cannot acknowledge"));
  client.consume(pseudo_queue, true);
  EXPECT_THAT(refusal([&] { client.consume(pseudo_queue, true, "second"); }), HasSubstr("reply consumer already set"));
}

}  // namespace
}  // namespace leveret::test
