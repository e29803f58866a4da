#include "server/base/operation.h"
#include "server/definitions/parameters.h"
#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

// Stores entries as formats before 4 did.
class StoredParameters : public Scenario {
 protected:
  void store(const char* section, const char* identity, const char* json) {
    broker.core().put_parameter({section, identity, "/", "", json});
    broker.restart();
  }
  void adopt() {
    Operation operation(broker.core().scheduler());
    adopt_stored_parameters(broker.core());
    operation.end();
    broker.restart();
  }
};

TEST_F(StoredParameters, LimitsAndTopicPermissionsComeIntoEffectAndShovelsStay) {
  store("parameters", R"(["/","","vhost-limits","limits",""])",
        R"({"component": "vhost-limits", "name": "limits", "value": {"max-queues": 1}})");
  store("parameters", R"(["/","","shovel","s",""])", R"({"component": "shovel", "name": "s", "value": {}})");
  store("topic_permissions", R"(["/","guest","","","amq.topic"])",
        R"({"user": "guest", "exchange": "amq.topic", "write": "", "read": "^a"})");
  adopt();
  client.declare_queue("q");
  EXPECT_THAT(refusal([&] { client.declare_queue("r"); }), HasSubstr("queue limit"));
  EXPECT_THAT(refusal([&] { client.bind("q", "amq.topic", "b"); }), HasSubstr("read access to topic"));
  ASSERT_EQ(broker.core().parameters().size(), 1U);
  EXPECT_EQ(ParameterName::of(broker.core().parameters().begin()->second).component, "shovel");
}

TEST_F(StoredParameters, AnOperatorPolicyWaitsForAStartAtWhichItWouldDropNothing) {
  client.declare_queue("q");
  client.publish_each("q", numbers(0, 3));
  store(
      "parameters", R"(["/","","operator_policy","cap",""])",
      R"({"component": "operator_policy", "name": "cap", "value": {"pattern": "", "definition": {"max-length": 1}}})");
  adopt();
  EXPECT_EQ(client.drain("q"), numbers(0, 3));
  adopt();
  client.publish_each("q", numbers(0, 3));
  EXPECT_EQ(client.drain("q"), Strings{"2"});
  EXPECT_THAT(broker.core().parameters(), IsEmpty());
}

TEST_F(StoredParameters, AnInvalidEntryIsKeptAndStopsNothing) {
  store("topic_permissions", R"(["/","guest","","","x"])", R"({"user": "guest", "exchange": "x", "write": "("})");
  adopt();
  EXPECT_EQ(broker.core().parameters().size(), 1U);
}

}  // namespace
}  // namespace leveret::test
