#include "server/mqtt/topics.h"

#include <gtest/gtest.h>
#include <random>

#include "server/base/topic_trie.h"

namespace leveret::test {
namespace {

std::string random_levels(std::mt19937& random, std::initializer_list<std::string_view> choices) {
  std::string name;
  for (auto count = 1 + random() % 4; count > 0; --count)
    name.append(std::data(choices)[random() % choices.size()]).append(count > 1 ? "/" : "");
  return name;
}

std::string key_for(std::string_view topic) {
  mqtt::NameBuffer buffer;
  std::string_view key;
  const mqtt::MaybeFailure refusal = mqtt::key_of(topic, buffer, key);
  return std::string(refusal ? refusal->cause : key);
}

std::string topic_for(std::string_view key) {
  mqtt::NameBuffer buffer;
  return std::string(mqtt::topic_of(key, buffer));
}

TEST(MqttTopics, EveryTopicComesBackAsItWentAndNoneIsAWildcard) {
  std::mt19937 random(1);
  for (int round = 0; round < 5000; ++round) {
    const std::string topic = "t" + random_levels(random, {"", "a", ".", "*", "%", "%2E", "%2e", "%25", "é.", " "});
    const std::string key = key_for(topic);
    ASSERT_EQ(topic_for(key), topic);
    ASSERT_EQ(key.find('*'), std::string::npos) << key;
    ASSERT_EQ(std::ranges::count(key, '.'), std::ranges::count(topic, '/')) << key;
  }
}

TEST(MqttTopics, AFilterMatchesWhatItsBindingDoes) {
  std::mt19937 random(1);
  int matched = 0;
  for (int round = 0; round < 20'000; ++round) {
    mqtt::Filter filter;
    const std::string key = key_for(random_levels(random, {"", "a", "b", "*"}) + "/");
    if (filter.read(random_levels(random, {"", "a", "*", "+", "#"}))) continue;
    ASSERT_EQ(mqtt::matches(filter.pattern, key), TopicPattern(filter.pattern).matches(key))
        << filter.pattern << " " << key;
    matched += mqtt::matches(filter.pattern, key) ? 1 : 0;
  }
  EXPECT_GT(matched, 1000);
}

TEST(MqttTopics, TheLimitIsOnTheKey) {
  EXPECT_EQ(key_for(std::string(255, 'a')).size(), 255U);
  EXPECT_EQ(key_for(std::string(85, '.')).size(), 255U);
  EXPECT_EQ(key_for(std::string(85, '.') + 'a'), "a topic is longer than the limit of 255 bytes, as a key");
}

TEST(MqttTopics, AKeyThatNoTopicHasIsStillAValidTopicOrIsNotSent) {
  EXPECT_EQ(topic_for("a/b.c+.#.50%"), "a%2Fb/c%2B/%23/50%");
  EXPECT_EQ(topic_for(std::string(255, '\0')).size(), 765U);
  EXPECT_EQ(topic_for("\xFF"), "");
}

}  // namespace
}  // namespace leveret::test
