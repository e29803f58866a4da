#pragma once

#include <array>
#include <string>
#include <string_view>

#include "server/mqtt/codec/reason.h"

// Topics as keys, and filters as patterns. Every topic comes back from its key as it went.
namespace leveret::mqtt {

// Room for a key as a topic, or a topic as a key, with every byte percent-encoded.
using NameBuffer = std::array<char, 3 * 255>;

// Validates a topic. `key` is a view of `buffer`.
[[nodiscard]] MaybeFailure key_of(std::string_view topic, NameBuffer& buffer, std::string_view& key);
// Requires a key of at most 255 bytes. Returns a view of `buffer`, which is empty if no topic can stand for the key.
[[nodiscard]] std::string_view topic_of(std::string_view key, NameBuffer& buffer);

// Returns the text as one word of a key, which is no wildcard.
[[nodiscard]] std::string word_of(std::string_view text);

struct Filter {
  std::string pattern;
  std::string share;  // "GROUP/FILTER" for a shared subscription, and otherwise empty.
  bool has_wildcard = false;

  // Requires that `text` is UTF-8.
  [[nodiscard]] MaybeFailure read(std::string_view text);
};

// Matches as the exchange does, for a pattern that came from a filter.
[[nodiscard]] bool matches(std::string_view pattern, std::string_view key);
// Whether MQTT's one further rule keeps a matching key from the pattern.
[[nodiscard]] inline bool is_hidden_from(std::string_view pattern, std::string_view key) {
  return key.starts_with('$') && !pattern.starts_with('$');
}

}  // namespace leveret::mqtt
