#include <algorithm>
#include <gtest/gtest.h>
#include <random>

#include "tests/fuzz/targets.h"

namespace leveret::test {
namespace {

// Small bytes make the most sense to a script, so this gets far without libFuzzer.
TEST(Fuzz, ARandomScriptLeavesDataThatLoads) {
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    std::string input(1500, '\0');
    std::ranges::generate(input, [&] { return static_cast<char>(random() % (random() % 3 == 0 ? 56 : 4)); });
    EXPECT_NO_THROW(fuzz::connection(input)) << round;
  }
}

TEST(Fuzz, ARandomMqttScriptLeavesDataThatLoads) {
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    std::string input(1000, '\0');
    std::ranges::generate(input, [&] { return static_cast<char>(random() % (random() % 8 == 0 ? 32 : 24)); });
    EXPECT_NO_THROW(fuzz::mqtt_connection(input)) << round;
  }
}

}  // namespace
}  // namespace leveret::test
