#pragma once

#include <fmt/core.h>
#include <random>
#include <string>
#include <string_view>

namespace leveret::perf {

// Names keys as eq.00000123.bid, or with groups as eq.0023.00000123.bid. A run's keys are all one length, so that a
// publisher changes only the digits in its message.
struct KeyNames {
  std::string first_word = "eq";
  char separator = '.';
  std::size_t groups = 0;

  // For a server with no exchanges, where only the keys keep one run apart from another.
  [[nodiscard]] static KeyNames unique(char separator, std::size_t groups) {
    return {fmt::format("{:08x}", std::random_device()()), separator, groups};
  }

  [[nodiscard]] std::string digits(std::size_t key) const {
    return groups == 0 ? fmt::format("{:08}", key) : fmt::format("{:04}{}{:08}", key % groups, separator, key);
  }
  [[nodiscard]] std::string name(std::size_t key) const { return key_pattern(key, "bid"); }

  // Each of these ends with the protocol's `wildcard`.
  [[nodiscard]] std::string key_pattern(std::size_t key, std::string_view wildcard) const {
    return fmt::format("{1}{0}{2}{0}{3}", separator, first_word, digits(key), wildcard);
  }
  [[nodiscard]] std::string group_pattern(std::size_t group, std::string_view wildcard) const {
    return fmt::format("{1}{0}{2:04}{0}{3}", separator, first_word, group, wildcard);
  }
  [[nodiscard]] std::string every_key(std::string_view wildcard) const {
    return fmt::format("{}{}{}", first_word, separator, wildcard);
  }
};

}  // namespace leveret::perf
