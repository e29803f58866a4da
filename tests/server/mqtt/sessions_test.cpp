#include "tests/support/mqtt_scenario.h"

namespace leveret::test {
namespace {

using mqtt::PacketType;
using MqttSessions = MqttScenario;

TEST_F(MqttSessions, BytesSplitAnywhereHaveTheSameEffect) {
  const std::string bytes = device.connect_packet({}) + MqttClient::subscribe_packet("a/+", 0) +
                            MqttClient::publish_packet({"a/b", std::string(200, 'x')}) +
                            MqttClient::packet(PacketType::pingreq, "");
  for (std::size_t size = 1; size <= bytes.size(); ++size) {
    device.open();
    device.wire().set_read_size(size);
    device.wire().write(bytes);
    ASSERT_EQ(device.take_texts(), (Strings{"CONNACK", "SUBACK", "PUBLISH a/b=" + std::string(200, 'x'), "PINGRESP"}))
        << size;
  }
}

TEST_F(MqttSessions, PubackWaitsForTheSyncAndADeliveryDoesNot) {
  listen(device, "a");
  broker.hold_disk();
  device.publish({"a", "1", 1, true, 7});
  device.publish({"b", "2", 1, false, 8});
  EXPECT_EQ(device.take_texts(), Strings{"PUBLISH a=1"});
  broker.release_disk();
  EXPECT_EQ(device.take_texts(), (Strings{"PUBACK 7", "PUBACK 8 0x10"}));
}

TEST_F(MqttSessions, APersistentSessionsAnswersWaitForTheSync) {
  broker.hold_disk();
  device.connect(persistent);
  EXPECT_THAT(device.take_texts(), IsEmpty());
  broker.release_disk();
  broker.hold_disk();
  device.subscribe("a", 1);
  EXPECT_EQ(device.take_texts(), Strings{"CONNACK"});
  broker.release_disk();
  EXPECT_EQ(device.take_texts(), Strings{"SUBACK 0x1"});
}

TEST_F(MqttSessions, EarlierPublishesAreAcknowledgedBeforeAFaultCloses) {
  listen(device, "unused");
  broker.hold_disk();
  device.wire().write(MqttClient::publish_packet({"a", "1", 1, true, 1}) + MqttClient::publish_packet({"a/#", "2"}));
  EXPECT_THAT(device.take_texts(), IsEmpty());
  broker.release_disk();
  EXPECT_EQ(device.take_texts(), (Strings{"PUBACK 1", "DISCONNECT 0x90"}));
}

TEST_F(MqttSessions, SilenceForOneAndAHalfKeepAlivesClosesAndPublishesTheWill) {
  listen(reader, "state");
  listen(device, "unused", 0, {.keep_alive = 10, .will_topic = "state"});
  broker.advance(14'999ms);
  EXPECT_THAT(device.take_texts(), IsEmpty());
  broker.advance(1ms);
  EXPECT_EQ(device.take_texts(), Strings{"DISCONNECT 0x8d"});
  EXPECT_EQ(reader.take_texts(), Strings{"PUBLISH state=gone"});
}

TEST_F(MqttSessions, KeepAliveDoesNotRunOutDuringAnAlarm) {
  listen(device, "unused", 0, {.keep_alive = 10});
  broker.core().gate().set_alarm(Alarm::memory, true);
  device.publish({"a", "1", 1, true, 1});
  broker.advance(60s);
  broker.core().gate().set_alarm(Alarm::memory, false);
  broker.settle();
  EXPECT_EQ(device.take_texts(), Strings{"PUBACK 1"});
}

TEST_F(MqttSessions, AWillsDelayAndASessionsExpiryGoOnThroughACrash) {
  device.connect({.session_expiry = 100, .will_topic = "state", .will_delay = 30});
  device.wire().disconnect();
  broker.advance(10s);
  broker.crash(10s);
  listen(reader, "state");
  broker.advance(9999ms);
  EXPECT_THAT(reader.take_texts(), IsEmpty());
  broker.advance(1ms);
  EXPECT_EQ(reader.take_texts(), Strings{"PUBLISH state=gone"});
  broker.crash(69s);
  EXPECT_TRUE(client.has_queue("mqtt-subscription-device"));
  broker.advance(1s);
  EXPECT_FALSE(client.has_queue("mqtt-subscription-device"));
}

TEST_F(MqttSessions, TheWillOfAClientThatWasConnectedIsPublishedOnceAfterARestart) {
  listen(reader, "state", 1, persistent);
  device.connect({.will_topic = "state"});
  broker.restart();
  broker.restart();
  EXPECT_EQ(client.drain("mqtt-subscription-reader"), Strings{"gone"});
}

TEST_F(MqttSessions, AnEndedSessionLeavesNoRecord) {
  listen(device, "$share/g/a", 2, {.session_expiry = 5, .will_topic = "state"});
  device.publish({"a", "1", 2, false, 1});
  const auto count_records = [this] {
    int count = 0;
    disk.scan(storage::KeyRange::of(storage::Space::client_session),
              [&](const storage::Key&, std::string_view) { ++count; });
    return count;
  };
  EXPECT_EQ(count_records(), 2);
  device.wire().disconnect();
  broker.advance(5s);
  EXPECT_EQ(count_records(), 0);
  EXPECT_FALSE(client.has_queue("mqtt-shared-g/a"));
}

class MqttLongQueues : public MqttScenario {
 protected:
  MqttLongQueues() : MqttScenario(tiny_limits()) {}
};

TEST_F(MqttLongQueues, ACrashWhileASessionsQueueIsBeingRemovedStillEndsTheSession) {
  device.connect({.session_expiry = 5});
  for (const std::string& topic : numbers(0, 200)) device.subscribe(topic);
  device.wire().disconnect();
  broker.step_by_hand();
  broker.jump(5s);
  for (int turn = 0; turn < 3; ++turn) broker.run_turn();
  ASSERT_TRUE(broker.core().find_host("/")->find_queue("mqtt-subscription-device")->is_being_removed());
  broker.crash();
  EXPECT_FALSE(client.has_queue("mqtt-subscription-device"));
}

TEST_F(MqttSessions, DeletingTheQueueEndsTheSessionWithItsDeliveriesInFlight) {
  listen(device, "a", 2, persistent);
  device.publish({"a", "1", 2, false, 1});
  device.wire().disconnect();
  client.call<QueueDeleteOk>(QueueDelete{.queue = "mqtt-subscription-device"});
  device.connect(persistent);
  EXPECT_EQ(device.take_texts(), Strings{"CONNACK"});
}

TEST_F(MqttSessions, DeletingAMembersQueueGivesItsSharedMessagesToAnother) {
  listen(device, "$share/group/jobs", 1, persistent);
  device.publish({"jobs", "1", 1, false, 1});
  listen(reader, "$share/group/jobs");
  client.call<QueueDeleteOk>(QueueDelete{.queue = "mqtt-subscription-device"});
  EXPECT_EQ(reader.take_texts(), Strings{"PUBLISH jobs=1"});
}

TEST_F(MqttSessions, SubscribingAgainKeepsAnAutoDeleteExchange) {
  VirtualHost& host = *broker.core().find_host("/");
  listen(reader, "unused");
  host.remove_exchange(*host.find_exchange("amq.mqtt"));
  const storage::Id id =
      host.add_exchange({.name = "amq.mqtt", .type = "topic", .durable = true, .auto_delete = true}).id();
  listen(device, "a");
  for (const std::uint8_t qos : std::initializer_list<std::uint8_t>{0, 0, 1}) device.subscribe("a", qos);
  device.publish({"a", "1"});
  EXPECT_EQ(device.take_texts(), (Strings{"SUBACK", "SUBACK", "SUBACK 0x1", "PUBLISH a=1"}));
  EXPECT_EQ(host.find_exchange("amq.mqtt")->id(), id);
}

class MqttSmallLimits : public MqttScenario {
 protected:
  MqttSmallLimits() : MqttScenario({.max_message_bytes = 2000, .full_commit_bytes = 1000}) {}
};

TEST_F(MqttSmallLimits, ConnectsAddNothingToAFloodedCommit) {
  broker.hold_disk();
  for (int attempt = 0; attempt < 1000; ++attempt) device.connect({.will_topic = "state"});
  EXPECT_LT(broker.core().store().unwritten_bytes(), 40'000U);
  reader.connect();
  EXPECT_EQ(reader.take_texts(), Strings{"CONNACK"});
  broker.core().gate().set_alarm(Alarm::disk_failure, true);
  reader.connect(persistent);
  EXPECT_EQ(reader.take_texts(), Strings{"CONNACK 0x97"});
  broker.core().gate().set_alarm(Alarm::disk_failure, false);
  broker.release_disk();
  EXPECT_EQ(device.take_texts(), Strings{"CONNACK"});
}

TEST_F(MqttSmallLimits, WhatAClientSentBeforeHangingUpOutlastsAWaitForTheDisk) {
  listen(reader, "#");
  listen(device, "unused", 0, {.keep_alive = 1, .will_topic = "state"});
  broker.hold_disk();
  for (const char* topic : {"first", "second"}) reader.publish({topic, std::string(1500, 'x'), 0, true});
  reader.take_packets();
  const std::string last(100, 'y');
  device.wire().write(MqttClient::publish_packet({"last", last}) + MqttClient::packet(PacketType::disconnect, ""));
  device.wire().hang_up_unnoticed();
  broker.advance(5s);
  EXPECT_THAT(reader.take_texts(), IsEmpty());
  broker.release_disk();
  EXPECT_EQ(reader.take_texts(), Strings{"PUBLISH last=" + last});
}

TEST_F(MqttSessions, ASubscriberIsToldTheTimeThatAMessageHasLeft) {
  listen(reader, "a", 1, persistent);
  reader.wire().disconnect();
  device.connect();
  device.publish({.topic = "a", .payload = "1", .qos = 1, .retain = true, .id = 1, .expiry = 100});
  broker.crash(30s);
  reader.connect(persistent);
  EXPECT_EQ(reader.take_packets().back().message.expiry, 70U);
  broker.advance(20s);
  device.connect();
  device.subscribe("a");
  EXPECT_EQ(device.take_packets().back().message.expiry, 50U);
  broker.advance(50s);
  EXPECT_THAT(device.take_texts(), IsEmpty());
}

TEST_F(MqttSessions, ALargeBodyKeepsItsPlaceAmongOtherPackets) {
  listen(reader, "#", 2, persistent);
  device.connect();
  const std::string large(700'000, 'x');
  device.wire().write(MqttClient::publish_packet({"a", large}) + MqttClient::publish_packet({"b", "1", 2, false, 1}) +
                      MqttClient::publish_packet({"c", large, 1, false, 2}) + MqttClient::publish_packet({"d", "2"}));
  EXPECT_TRUE(reader.take_texts() ==
              (Strings{"PUBLISH a=" + large, "PUBLISH b=1", "PUBLISH c=" + large, "PUBLISH d=2"}));
}

TEST_F(MqttSessions, AnAlarmStopsALargePublishAtItsHeaderButLetsOneThatHasBegunFinish) {
  listen(reader, "a");
  listen(device, "unused");
  const std::string packet = MqttClient::publish_packet({"a", std::string(1'000'000, 'x')});
  device.wire().write(packet.substr(0, 100));
  broker.core().gate().set_alarm(Alarm::memory, true);
  device.wire().write(packet.substr(100) + packet);
  EXPECT_EQ(reader.take_packets().size(), 1U);
  EXPECT_GT(device.wire().unsent_bytes(), 800'000U);
}

TEST_F(MqttSessions, AQos2MessageThatOneFullQueueRefusesReachesNoOther) {
  broker.import(
      R"({"policies": [{"name": "p", "pattern": "-device$", "definition": {"max-length": 0, "overflow": "reject-publish"}}]})");
  listen(device, "a", 2, persistent);
  listen(reader, "a", 2);
  device.publish({"a", "1", 2, true, 1});
  EXPECT_EQ(device.take_texts(), Strings{"PUBREC 1 0x97"});
  reader.subscribe("a");
  EXPECT_EQ(reader.take_texts(), Strings{"SUBACK"});
}

TEST_F(MqttSessions, AQos2MessageAtTheLimitOfKeysCountsAsRefusedByIt) {
  broker.import(R"({"parameters": [{"component": "vhost-limits", "value": {"max-cached-keys": 0}}]})");
  listen(device, "unused");
  device.publish({"a", "1", 2, true, 1});
  EXPECT_EQ(device.take_texts(), Strings{"PUBREC 1 0x97"});
  EXPECT_EQ(broker.core().statistics().limit_refusals[TenantLimits::cached_keys], 1U);
}

TEST_F(MqttSessions, ACommitIsChargedForAllTheIdentifiersThatItRewritesAndNotForAnUnknownOne) {
  constexpr mqtt::PacketId unreleased = 500;
  device.connect(persistent);
  for (mqtt::PacketId id = 1; id <= unreleased; ++id) device.publish({"a", "1", 2, false, id});
  broker.hold_disk();
  device.answer(PacketType::pubrel, 1);
  const storage::Store& store = broker.core().store();
  const std::size_t before = store.unwritten_bytes();
  device.answer(PacketType::pubrec, 9);
  EXPECT_EQ(store.unwritten_bytes(), before);
  device.answer(PacketType::pubrel, 2);
  EXPECT_GT(store.unwritten_bytes(), before + unreleased);
}

TEST_F(MqttSessions, ASessionsQueuesTakeTurnsAtAFullWindow) {
  listen(reader, "own", 1, {.receive_maximum = 1});
  reader.subscribe("$share/g/shared", 1);
  device.connect();
  for (const char* topic : {"own", "own", "own", "own", "shared", "shared", "shared"})
    device.publish({topic, "", 1, false, 1});
  std::string order;
  for (int count = 0; count < 7; ++count) {
    const MqttMessage message = reader.take_packets().back().message;
    order += message.topic.front();
    reader.answer(PacketType::puback, message.id);
  }
  EXPECT_EQ(order, "osososo");
}

TEST_F(MqttSessions, RepeatedFiltersCannotFillTheQueueWithSnapshots) {
  device.connect();
  for (const std::string& topic : numbers(0, 100)) device.publish({topic, "x", 0, true});
  std::string body("\0\1\0", 3);
  for (int count = 0; count < 1000; ++count) body.append("\0\1#\0", 4);
  listen(reader, "unused");
  reader.wire().write(MqttClient::packet(PacketType::subscribe, body));
  EXPECT_EQ(reader.take_packets().size(), 1 + 9 * 100U);
  reader.subscribe("#");
  EXPECT_EQ(reader.take_packets().size(), 1 + 100U);
}

TEST_F(MqttSessions, WildcardsHaveALimitOfLevelsAndExactFiltersDoNot) {
  listen(reader, "unused");
  const std::string levels(199, '/');
  for (const std::string& first : numbers(0, 150)) reader.subscribe(first + levels + '+');
  EXPECT_EQ(reader.take_texts(), Strings(150, "SUBACK"));
  reader.subscribe("+");
  reader.subscribe(levels);
  reader.publish({levels, "1"});
  reader.publish({"7" + levels, "2"});
  EXPECT_EQ(reader.take_texts(),
            (Strings{"SUBACK 0x97", "SUBACK", "PUBLISH " + levels + "=1", "PUBLISH 7" + levels + "=2"}));
}

}  // namespace
}  // namespace leveret::test
