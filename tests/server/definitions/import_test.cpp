#include "server/definitions/import.h"

#include <fmt/format.h>

#include "server/definitions/parse.h"
#include "tests/support/scenario.h"

namespace leveret::test {
namespace {

class Imports : public Scenario {
 protected:
  std::string complaint(std::string_view text) {
    try {
      broker.import(text);
      return "";
    } catch (const InvalidDefinitions& error) {
      broker.settle();
      return error.what();
    }
  }
};

constexpr std::string_view topology = R"("exchanges": [{"name": "x", "type": "x-lvc"}],
  "queues": [{"name": "q", "arguments": {"x-max-length": 2}}])";
constexpr std::string_view link =
    R"("source": "x", "destination": "q", "destination_type": "queue", "routing_key": "k")";

TEST_F(Imports, LoadingTwiceIsLoadingOnce) {
  const std::string text = fmt::format(R"({{{}, "bindings": [{{{}}}]}})", topology, link);
  broker.import(text);
  client.publish("x", "k", "once");
  broker.import(text);
  broker.crash();
  broker.import(text);
  client.declare_queue("q", {{"x-max-length", 2}});
  EXPECT_EQ(client.drain("q"), Strings{"once"});
  EXPECT_EQ(disk.records_in(storage::Space::binding), 1U);
}

TEST_F(Imports, AFaultAtTheEndLeavesNothingDone) {
  const std::size_t commits = disk.commits();
  EXPECT_EQ(
      complaint(fmt::format(R"({{"vhosts": [{{"name": "v"}}], {0}, "bindings": [{{{1}}}, {{{1}, "vhost": "v"}}]}})",
                            topology, link)),
      "bindings[1]: no exchange 'x' in vhost 'v'");
  EXPECT_EQ(disk.commits(), commits);
  EXPECT_FALSE(client.has_queue("q"));
}

TEST_F(Imports, EachFaultIsNamedWithItsPlace) {
  client.declare_queue("taken");
  const std::vector<std::pair<std::string, std::string>> faults{
      {"{\n  \"queues\": [,]}", "line 2, column 14: not valid JSON"},
      {std::string(200, '['), "line 1, column 104: nested deeper than the limit of 103"},
      {"[]", "the document: expected an object"},
      {R"({"queues": [{"name": "q", "durable": "yes"}]})", "queues[0].durable: expected true or false"},
      {R"({"queues": [{"name": "q", "arguments": {"x-message-ttl": -1}}]})", "queues[0]: invalid arg 'x-message-ttl'"},
      {R"({"queues": [{"name": "taken", "durable": false}]})", "queues[0]: inequivalent arg 'durable'"},
      {R"({"queues": [{"name": "q", "type": "ring"}]})", "queues[0]: invalid arg 'x-queue-type'"},
      {R"({"exchanges": [{"name": "x", "type": "x-odd"}]})", "exchanges[0]: unknown exchange type 'x-odd'"},
      {R"({"users": [{"name": "u", "password_hash": "c2hvcnQ="}]})", "users[0].password_hash: not the base64"},
      {R"({"permissions": [{"user": "u", "configure": "", "write": "", "read": ""}]})", "permissions[0]: no user 'u'"},
      {R"({"policies": [{"name": "p", "pattern": "(", "definition": {}}]})", "policies[0].pattern: not a regular"},
      {R"({"policies": [{"name": "p", "pattern": "", "definition": {"overflow": "spill"}}]})",
       "policies[0]: invalid arg 'overflow'"},
  };
  for (const auto& [text, expected] : faults) EXPECT_THAT(complaint(text), StartsWith(expected));
}

TEST_F(Imports, AVirtualHostsDefaultTypeIsForQueuesThatCanHaveIt) {
  broker.import(R"({"vhosts": [{"name": "/", "metadata": {"default_queue_type": "quorum"}}]})");
  client.declare_queue("durable");
  client.declare_queue("transient", {}, false);
  EXPECT_EQ(refusal([&] { client.declare_queue("durable", {{"x-queue-type", "quorum"}}); }), "");
  EXPECT_EQ(refusal([&] { client.declare_queue("transient", {{"x-queue-type", "classic"}}, false); }), "");
}

TEST(ParseDefinitions, WarnsOfEachPartThatIsNotUsed) {
  const auto document = parse_definitions(R"({"parameters": [{"component": "shovel"}], "topic_permissions": [],
    "policies": [{"name": "p", "pattern": "", "definition": {"ha-mode": "all"}}]})");
  EXPECT_EQ(document.warnings,
            (Strings{"policies[0].definition.ha-mode: not used by Leveret", "parameters: not used by Leveret"}));
}

}  // namespace
}  // namespace leveret::test
