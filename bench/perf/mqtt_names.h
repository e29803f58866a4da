#pragma once

#include <fmt/core.h>
#include <random>
#include <string>
#include <string_view>

#include "bench/perf/payload.h"

namespace leveret::perf {

// The topics and client identifiers of one run, which no other run shares.
class MqttNames {
 public:
  // It ends with the key's digits.
  [[nodiscard]] std::string topic(std::size_t key) const { return fmt::format("{}/{:0{}}", run_, key, key_digits); }
  [[nodiscard]] std::string every_topic() const { return run_ + "/#"; }
  // Every broker must accept up to 23 letters and digits.
  [[nodiscard]] std::string client(std::string_view role) const { return run_ + std::string(role); }

 private:
  std::string run_ = fmt::format("perf{:08x}", std::random_device()());
};

}  // namespace leveret::perf
