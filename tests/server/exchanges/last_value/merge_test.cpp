#include "server/exchanges/last_value/merge_patch.h"
#include "tests/support/last_value_scenario.h"

namespace leveret::test {
namespace {

using Merging = LastValueScenario;

std::string merged(std::string_view document, std::string_view patch) {
  std::string result;
  const MaybeError error = last_value::merge_patch(document, patch, result);
  return error ? std::string(error->cause()) : result;
}

TEST(MergePatch, ObjectsMergeNullsRemoveAndAllElseReplaces) {
  EXPECT_EQ(merged(R"({"bid":1,"ask":2})", R"({"ask":3,"bid":null,"size":4})"), R"({"ask":3,"size":4})");
  EXPECT_EQ(merged(R"({"q":{"a":1,"b":2}})", R"({"q":{"b":null,"c":{"d":null}}})"), R"({"q":{"a":1,"c":{}}})");
  EXPECT_EQ(merged(R"({"list":[1,2]})", R"({"list":[{"x":null}]})"), R"({"list":[{"x":null}]})");
  EXPECT_EQ(merged(R"({"kept":null})", "{}"), R"({"kept":null})");
  EXPECT_EQ(merged("[1]", R"({"a":1})"), R"({"a":1})");
  EXPECT_EQ(merged(R"({"a":1})", "null"), "null");
  EXPECT_EQ(merged("not JSON", "7"), "7");
  EXPECT_EQ(merged("", R"({"a":null})"), "{}");
}

TEST(MergePatch, ValuesKeepTheirTextAndNamesMatchHoweverTheyAreEscaped) {
  EXPECT_EQ(merged(R"( { "p" : 1.10 , "n":12345678901234567890123, "s":"\"},:" } )", "\r\n{ \"\\u0070\":2.50 }\n"),
            R"({"p":2.50,"n":12345678901234567890123,"s":"\"},:"})");
}

TEST(MergePatch, OfTwoMembersWithOneNameTheLastIsPatched) {
  EXPECT_EQ(merged(R"({"a":{"x":1},"b":0,"a":{"y":2}})", R"({"a":7,"a":{"z":3}})"), R"({"a":{"y":2,"z":3},"b":0})");
  EXPECT_EQ(merged(R"({"a":1,"b":0,"a":2})", R"({"a":null})"), R"({"b":0})");
  EXPECT_THAT(merged("{}", "{} {}"), HasSubstr("the patch is not JSON"));
}

TEST(MergePatch, WhatCannotBeMergedIsNamed) {
  EXPECT_THAT(merged("{}", "{"), HasSubstr("the patch is not JSON"));
  EXPECT_THAT(merged("{}", ""), HasSubstr("the patch is not JSON"));
  EXPECT_THAT(merged("text", "{}"), HasSubstr("the current value is not JSON"));
  EXPECT_THAT(merged("{}", std::string(65, '[') + std::string(65, ']')),
              HasSubstr("nested deeper than the limit of 64"));
  const std::string half(last_value::most_json_bytes / 2, 'x');
  EXPECT_THAT(merged(R"({"a":")" + half + "\"}", R"({"b":")" + half + "\"}"), HasSubstr("the result is larger"));
}

TEST_F(Merging, SubscribersGetThePatchAndTheCacheAndConflatingQueuesTheDocument) {
  declare();
  client.declare_queue("slow", {{"x-conflate", true}});
  for (const char* queue : {"q", "slow"}) client.bind(queue, "lvc", "a");
  merge("a", R"({"bid":1})");
  merge("a", R"({"ask":2})");
  EXPECT_EQ(received(), (Strings{R"(a={"bid":1} {x-lvc-op: merge})", R"(a={"ask":2} {x-lvc-op: merge})"}));
  EXPECT_EQ(received("slow"), Strings{R"(a={"bid":1,"ask":2})"});
  broker.crash();
  client.declare_queue("late");
  client.bind("late", "lvc", "a");
  EXPECT_EQ(received("late"), Strings{R"(a={"bid":1,"ask":2} {x-lvc-replay: true})"});
}

TEST_F(Merging, AConflatingQueueBehindAnotherExchangeGetsTheDocumentToo) {
  declare();
  client.declare_queue("slow", {{"x-conflate", true}});
  client.bind("slow", "amq.fanout", "");
  client.bind_exchange("amq.fanout", "lvc", "a");
  merge("a", R"({"bid":1})");
  merge("a", R"({"ask":2})");
  EXPECT_EQ(received("slow"), Strings{R"(a={"bid":1,"ask":2})"});
}

TEST_F(Merging, APatchThatChangesNothingIsSkipped) {
  declare({{"x-lvc-skip-unchanged", true}});
  client.bind("q", "lvc", "a");
  for (int round = 0; round < 2; ++round) merge("a", R"({"bid":1})");
  EXPECT_EQ(received().size(), 1U);
}

TEST_F(Merging, ABadPatchChangesNothing) {
  declare();
  put("a", "{}");
  EXPECT_THAT(refusal([&] { merge("a", "{oops"); }),
              StartsWith("channel 406 PRECONDITION_FAILED - cannot merge: the patch is not JSON"));
  client.select_confirms();
  merge("a", "{oops");
  EXPECT_EQ(client.take_notices(), Strings{"nack 1"});
  EXPECT_EQ(values("a"), Strings{"a={}"});
}

}  // namespace
}  // namespace leveret::test
