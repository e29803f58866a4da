#include "tests/support/last_value_scenario.h"

namespace leveret::test {
namespace {

class Subscribers : public LastValueScenario {
 protected:
  Subscribers() : LastValueScenario(tiny_limits()) {}
};

TEST_F(Subscribers, ADurableConflatingOneKeepsTransientUpdatesOfADurableCache) {
  declare();
  client.declare_queue("slow", {{"x-conflate", true}});
  put("replayed", "old");
  client.publish("lvc", "replayed", "new", {.persistent = false});
  for (const char* key : {"replayed", "updated", "deleted"}) client.bind("slow", "lvc", key);
  for (const char* key : {"updated", "deleted"}) put(key, "old");
  client.publish("lvc", "updated", "new", {.persistent = false});
  client.publish("lvc", "deleted", "", {.persistent = false, .headers = {{"x-lvc-op", "delete"}}});
  client.publish("", "slow", "not from the cache", {.persistent = false});
  broker.restart();
  EXPECT_EQ(received("slow"),
            (Strings{"replayed=new {x-lvc-replay: true}", "updated=new", "deleted= {x-lvc-op: delete}"}));
}

TEST_F(Subscribers, AConflatingOneFilesAnUpdateUnderItsOwnKeyWhoeverElseIsBound) {
  declare();
  client.declare_queue("slow", {{"x-conflate", true}});
  client.bind("slow", "lvc", "b");
  client.bind("q", "lvc", "a");
  put("a", "1", {{"CC", Strings{"b"}}});
  put("b", "2");
  put("a", "3", {{"CC", Strings{"b"}}});
  EXPECT_EQ(client.drain("slow"), Strings{"3"});
  EXPECT_EQ(client.drain("q"), (Strings{"1", "3"}));
}

TEST_F(Subscribers, AConflatingOneEndsOnTheLatestThoughAMirrorSendsAValueBack) {
  declare();
  client.declare_exchange("mirror", "x-lvc");
  client.declare_queue("slow", {{"x-conflate", true}});
  client.bind("slow", "lvc", "k");
  put("k", "1");
  client.bind_exchange("mirror", "lvc", "k");
  client.bind_exchange("lvc", "mirror", "k");
  put("k", "2");
  EXPECT_EQ(client.drain("slow"), Strings{"2"});
}

TEST_F(Subscribers, RepeatingABindingSendsItsEndMarkerAloneAndLoadingDefinitionsSendsNothing) {
  declare();
  put("k", "v");
  client.bind("q", "lvc", "k", {{"x-lvc-end-marker", true}});
  EXPECT_EQ(received().size(), 2U);
  broker.restart();
  broker.import(R"({"bindings": [{"source": "lvc", "destination": "q", "destination_type": "queue", "routing_key": "k",
                                  "arguments": {"x-lvc-end-marker": true}}]})");
  client.bind("q", "lvc", "k", {{"x-lvc-end-marker", true}});
  EXPECT_EQ(received(), Strings{"k= {x-lvc-snapshot-end: true}"});
}

TEST_F(Subscribers, AMisspeltConditionWritesNothingAndAnotherUnknownHeaderPasses) {
  declare();
  put("k", "first");
  for (const std::string name : {"x-lvc-if-revison", "x-lvc-if", "X-LVC-If-Revision"})
    EXPECT_THAT(refusal([&] { put("k", "stale", {{name, 0}}); }), HasSubstr("invalid header '" + name + "'"));
  EXPECT_EQ(values("k"), Strings{"k=first"});
  put("k", "second", {{"x-lvc-note", 1}});
  EXPECT_EQ(values("k"), Strings{"k=second"});
}

TEST_F(Subscribers, AnAutoDeleteCacheGoesWhenAReadThatOutlastsItsLastBindingEnds) {
  client.call<ExchangeDeclareOk>(ExchangeDeclare{.exchange = "lvc",
                                                 .type = "x-lvc",
                                                 .auto_delete = true,
                                                 .arguments = table_of({{"x-lvc-match", "topic"}}).view()});
  for (const std::string& key : numbers(0, 200)) put(key, "v");
  EXPECT_EQ(values("#").size(), 200U);
  client.bind("q", "lvc", "none");

  broker.step_by_hand();
  other.send(QueueBind{0, "probe", "lvc", "#", true, table_of({{"x-lvc-snapshot", "only"}}).view()});
  broker.run_turn();
  client.send(QueueUnbind{0, "q", "lvc", "none"});
  broker.step_by_hand(false);
  client.take_reply<QueueUnbindOk>();
  EXPECT_EQ(client.message_count("probe"), 200U);
  EXPECT_FALSE(client.has_exchange("lvc"));
}

}  // namespace
}  // namespace leveret::test
