#include "tests/support/last_value_scenario.h"

namespace leveret::test {
namespace {

class Snapshots : public LastValueScenario {
 protected:
  Snapshots() : LastValueScenario(tiny_limits()) { declare({{"x-lvc-match", "topic"}}); }

  // Far more than one slice, and than fit in memory.
  void fill() {
    for (const std::string& number : numbers(100, 200)) put("k." + number, "0");
  }
  // Sent together, what follows on another channel comes while the snapshot is in progress.
  Buffer start_binding(const Fields& arguments = {}) {
    client.use_channel(2);
    client.set_prefetch(0);
    client.use_channel(1);
    Buffer frames;
    write_method(frames, 2, QueueBind{0, "q", "lvc", "#", false, table_of(arguments).view()});
    return frames;
  }
};

TEST_F(Snapshots, APatternGetsEveryMatchingKeyAndThenUpdates) {
  for (const char* key : {"eq", "eq.a.bid", "eq.a.ask", "eq.b.bid", "eq-x.a.bid", "eqs.a.bid", "fx.a.bid", ""})
    put(key, "1");
  EXPECT_EQ(values("eq.*.bid"), (Strings{"eq.a.bid=1", "eq.b.bid=1"}));
  EXPECT_EQ(values("eq.#"), (Strings{"eq.a.ask=1", "eq.a.bid=1", "eq.b.bid=1", "eq=1"}));
  EXPECT_EQ(values("#.ask"), Strings{"eq.a.ask=1"});
  EXPECT_EQ(values("#").size(), 8U);

  client.bind("q", "lvc", "fx.#");
  put("fx.b", "2");
  put("eq.b", "3");
  EXPECT_EQ(received(), (Strings{"fx.a.bid=1 {x-lvc-replay: true}", "fx.b=2"}));
}

TEST_F(Snapshots, WithoutTopicMatchingAWildcardIsAKeyLikeAnyOther) {
  client.declare_exchange("plain", "x-lvc");
  client.publish("plain", "a", "1");
  client.publish("plain", "#", "2");
  client.bind("q", "plain", "#");
  EXPECT_EQ(client.drain("q"), Strings{"2"});
}

TEST_F(Snapshots, ALiteralFirstWordSkipsTheOtherKeys) {
  fill();
  put("m.1", "v");
  const std::uint64_t before = broker.core().scheduler().work_done();
  client.bind("q", "lvc", "m.*");
  EXPECT_LT(broker.core().scheduler().work_done() - before, 20U);
  EXPECT_EQ(client.drain("q"), Strings{"v"});
}

TEST_F(Snapshots, NoneGivesOnlyUpdatesAndOnlyLeavesNoBinding) {
  put("a", "1");
  client.declare_queue("reader");
  client.bind("q", "lvc", "#", {{"x-lvc-snapshot", "none"}});
  for (int round = 0; round < 2; ++round) client.bind("reader", "lvc", "a", {{"x-lvc-snapshot", "only"}});
  broker.crash();
  put("a", "2");
  EXPECT_EQ(client.drain("q"), Strings{"2"});
  EXPECT_EQ(client.drain("reader"), (Strings{"1", "1"}));
}

TEST_F(Snapshots, AReadDoesNotDeleteAnAutoDeleteExchange) {
  client.call<ExchangeDeclareOk>(ExchangeDeclare{.exchange = "brief", .type = "x-lvc", .auto_delete = true});
  client.bind("q", "brief", "k", {{"x-lvc-snapshot", "only"}});
  EXPECT_TRUE(client.has_exchange("brief"));
}

TEST_F(Snapshots, TheEndMarkerFollowsEvenAnEmptySnapshotAndIsNeverCached) {
  client.bind("q", "lvc", "a.*", {{"x-lvc-end-marker", "true"}});
  EXPECT_EQ(received(), Strings{"a.*= {x-lvc-snapshot-end: true}"});

  client.declare_exchange("upstream", "x-lvc");
  client.publish("upstream", "k", "v");
  client.call<ExchangeBindOk>(
      ExchangeBind{0, "lvc", "upstream", "k", false, table_of({{"x-lvc-end-marker", true}}).view()});
  EXPECT_EQ(values("#"), Strings{"k=v"});
}

TEST_F(Snapshots, BindOkAndTheMarkerFollowALongSnapshot) {
  fill();
  client.consume("q", true);
  client.bind("q", "lvc", "#", {{"x-lvc-end-marker", true}});
  const auto deliveries = client.take_deliveries();
  ASSERT_EQ(deliveries.size(), 101U);
  EXPECT_EQ(deliveries.back().header("x-lvc-snapshot-end"), "true");
}

TEST_F(Snapshots, UnbindingOrDeletingEitherEndStopsTheWalkAndAnswersTheBinder) {
  const std::array<std::function<void(Buffer&)>, 3> endings{
      [](Buffer& out) { write_method(out, 1, QueueUnbind{0, "q", "lvc", "#"}); },
      [](Buffer& out) { write_method(out, 1, QueueDelete{.queue = "q"}); },
      [](Buffer& out) { write_method(out, 1, ExchangeDelete{.exchange = "lvc"}); }};
  fill();
  for (const auto& end : endings) {
    client.declare_queue("q");
    other.consume("q", true, "");
    Buffer frames = start_binding();
    end(frames);
    client.send_bytes(frames.view());
    EXPECT_LT(other.take_deliveries().size(), 100U);
    EXPECT_EQ(refusal([&] { client.take_reply<QueueBindOk>(); }), "");
    broker.restart();
  }
}

TEST_F(Snapshots, AMessageThatASnapshotStillOwesIsNotReturned) {
  fill();
  Buffer frames = start_binding();
  frames.append(client.publish_frames("lvc", "k.199", "1", {.mandatory = true}).view());
  client.send_bytes(frames.view());
  EXPECT_THAT(client.take_notices(), IsEmpty());
  EXPECT_THAT(received(), testing::Contains("k.199=1 {x-lvc-replay: true}").Times(1));
}

TEST_F(Snapshots, AWrongArgumentIsNamed) {
  for (const Fields& wrong :
       {Fields{{"x-lvc-snapshot", "all"}}, Fields{{"x-lvc-end-marker", "yes"}}, Fields{{"x-lvc-snapshots", "none"}}}) {
    EXPECT_THAT(refusal([&] { client.bind("q", "lvc", "k", wrong); }),
                StartsWith("channel 406 PRECONDITION_FAILED - invalid arg '" + wrong[0].first + "'"));
  }
}

class ColdSnapshots : public Scenario {
 protected:
  ColdSnapshots() : Scenario(tiny_limits()) {}
};

TEST_F(ColdSnapshots, AKeyThatIsMadeAgainAheadOfTheScanIsLiveFromThenOn) {
  const PublishOptions deletes{.headers = {{"x-lvc-op", "delete"}}};
  client.declare_exchange("lvc", "x-lvc", true, {{"x-lvc-match", "topic"}});
  for (const std::string& key : numbers(0, 400)) client.publish("lvc", "a." + key, "old");
  client.publish("lvc", "b.last", "does not match");
  other.declare_queue("q");
  broker.step_by_hand();
  other.send(QueueBind{.queue = "q", .exchange = "lvc", .routing_key = "#.399", .no_wait = true});
  broker.run_turn();
  client.publish("lvc", "a.399", "sent");
  client.publish("lvc", "a.399", "", deletes);
  client.publish("lvc", "b.last", "", deletes);
  client.publish("lvc", "a.399", "again", {.headers = {{"CC", Strings{"other"}}}});
  client.publish("lvc", "a.399", "newest");
  broker.step_by_hand(false);
  broker.settle();
  EXPECT_EQ(other.drain("q"), (Strings{"sent", "", "again", "newest"}));
}

}  // namespace
}  // namespace leveret::test
