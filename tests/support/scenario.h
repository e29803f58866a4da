#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/support/memory_database.h"
#include "tests/support/test_client.h"

namespace leveret::test {

using namespace std::chrono_literals;
using namespace protocol;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

// A broker and two clients.
class Scenario : public testing::Test {
 protected:
  explicit Scenario(const Limits& limits = {}, ExchangeTypes types = built_in_exchange_types())
      : broker(disk, limits, std::move(types)) {}

  static std::string refusal(const std::function<void()>& action) { return TestClient::refusal(action); }

  // "0", "1" and so on.
  static Strings numbers(int from, int to) {
    Strings bodies;
    for (int number = from; number < to; ++number) bodies.push_back(std::to_string(number));
    return bodies;
  }

  // Arguments that dead-letter to `queue` through the default exchange.
  static Fields dead_letters_to(const std::string& queue, Fields more = {}) {
    more.emplace_back("x-dead-letter-exchange", "");
    more.emplace_back("x-dead-letter-routing-key", queue);
    return more;
  }

  MemoryDatabase disk;
  TestBroker broker;
  TestClient client{broker};
  TestClient other{broker};
};

}  // namespace leveret::test
