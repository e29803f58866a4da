#include "server/mqtt/topics.h"

#include <algorithm>

#include "server/mqtt/codec/wire.h"

namespace leveret::mqtt {
namespace {

using protocol::max_short_string;

constexpr std::string_view share_prefix = "$share/";
constexpr std::string_view escaped_in_keys = ".*%";
constexpr std::string_view escaped_in_topics{"/+#\0", 4};

// What each byte of a name becomes, or zero if it must be escaped or checked.
using ByteMap = std::array<char, 256>;

constexpr ByteMap map_with(char separator, char new_separator) {
  ByteMap map{};
  for (std::size_t byte = 0; byte < 0x80; ++byte) map.at(byte) = static_cast<char>(byte);
  for (const std::string_view escaped : {escaped_in_keys, escaped_in_topics}) {
    for (const char character : escaped) map.at(static_cast<std::uint8_t>(character)) = 0;
  }
  map.at(static_cast<std::uint8_t>(separator)) = new_separator;
  return map;
}

constexpr ByteMap topic_to_key = map_with('/', '.');
constexpr ByteMap key_to_topic = map_with('.', '/');

constexpr std::array<char, 3> escape_of(char character) {
  constexpr std::string_view digits = "0123456789ABCDEF";
  const auto byte = static_cast<std::uint8_t>(character);
  return {'%', digits[byte >> 4U], digits[byte & 0x0FU]};
}

bool is_one_of(std::string_view characters, char character) {
  return characters.find(character) != std::string_view::npos;
}

// Writes the character, or its escape if it is one of `escaped`, and returns the position after it.
template <typename Output>
Output write_character(Output out, char character, std::string_view escaped) {
  if (is_one_of(escaped, character)) return std::ranges::copy(escape_of(character), out).out;
  *out++ = character;
  return out;
}

// Returns false if the name has any byte that the map does not cover.
bool copy_plain(std::string_view name, const ByteMap& map, NameBuffer& buffer) {
  std::uint8_t least = UINT8_MAX;
  char* out = buffer.data();
  for (const char character : name) {
    const char mapped = map[static_cast<std::uint8_t>(character)];
    least = std::min(least, static_cast<std::uint8_t>(mapped));
    *out++ = mapped;
  }
  return least != 0;
}

Failure topic_too_long() {
  return failure(Reason::topic_name_invalid, "a topic is longer than the limit of {} bytes, as a key",
                 max_short_string);
}

[[gnu::noinline]] MaybeFailure escape_topic(std::string_view topic, NameBuffer& buffer, std::string_view& key) {
  if (!is_text(topic)) return failure(Reason::malformed_packet, "a topic is not UTF-8, or has a zero");
  if (topic.find_first_of("+#") != std::string_view::npos)
    return failure(Reason::topic_name_invalid, "the topic '{}' has a wildcard", topic);
  char* out = buffer.data();
  for (const char character : topic)
    out = character == '/' ? write_character(out, '.', "") : write_character(out, character, escaped_in_keys);
  key = {buffer.data(), out};
  if (key.size() > max_short_string) return topic_too_long();
  return std::nullopt;
}

[[gnu::noinline]] std::string_view unescape_key(std::string_view key, NameBuffer& buffer) {
  char* out = buffer.data();
  while (!key.empty()) {
    const auto* escaped = std::ranges::find_if(
        escaped_in_keys, [&](char character) { return key.starts_with({escape_of(character).data(), 3}); });
    if (escaped != escaped_in_keys.end()) {
      *out++ = *escaped;
    } else if (key.front() == '.') {
      *out++ = '/';
    } else {
      out = write_character(out, key.front(), escaped_in_topics);
    }
    key.remove_prefix(escaped != escaped_in_keys.end() ? 3 : 1);
  }
  const std::string_view topic(buffer.data(), out);
  return is_text(topic) ? topic : std::string_view();
}

// Takes the first level or word, and its separator. Sets `is_last` if it has none.
std::string_view take_word(std::string_view& name, char separator, bool& is_last) {
  const std::string_view word(name.begin(), std::ranges::find(name, separator));
  is_last = word.size() == name.size();
  name.remove_prefix(word.size() + (is_last ? 0 : 1));
  return word;
}

}  // namespace

MaybeFailure key_of(std::string_view topic, NameBuffer& buffer, std::string_view& key) {
  if (topic.empty()) return failure(Reason::protocol_error, "a topic is empty");
  if (topic.size() > max_short_string) return topic_too_long();
  if (!copy_plain(topic, topic_to_key, buffer)) return escape_topic(topic, buffer, key);
  key = {buffer.data(), topic.size()};
  return std::nullopt;
}

std::string_view topic_of(std::string_view key, NameBuffer& buffer) {
  return copy_plain(key, key_to_topic, buffer) ? std::string_view(buffer.data(), key.size())
                                               : unescape_key(key, buffer);
}

std::string word_of(std::string_view text) {
  std::string word;
  for (const char character : text) write_character(std::back_inserter(word), character, ".*%/+#");
  return word;
}

// A filter that is merely too long is `topic_filter_invalid`. Any other failure is the whole packet's.
MaybeFailure Filter::read(std::string_view text) {
  const auto malformed = [text](std::string_view why) {
    return failure(Reason::malformed_packet, "the topic filter '{}' {}", text.substr(0, max_short_string), why);
  };
  bool is_last = false;
  if (text.starts_with(share_prefix)) {
    text.remove_prefix(share_prefix.size());
    share = text;
    const std::string_view group = take_word(text, '/', is_last);
    if (group.empty() || group.find_first_of("+#") != std::string_view::npos || text.empty())
      return malformed("needs a group with no wildcard, and then a filter");
  }
  if (text.empty()) return malformed("is empty");
  while (!is_last) {
    const std::string_view level = take_word(text, '/', is_last);
    if (level == "+" || (level == "#" && is_last)) {
      has_wildcard = true;
      pattern += level == "+" ? '*' : '#';
    } else if (level.find_first_of("+#") != std::string_view::npos) {
      return malformed("has a wildcard that is not a whole level, or a # that is not last");
    } else {
      pattern += word_of(level);
    }
    if (!is_last) pattern += '.';
  }
  if (pattern.size() <= max_short_string) return std::nullopt;
  return failure(Reason::topic_filter_invalid, "a topic filter is longer than the limit of {} bytes, as a pattern",
                 max_short_string);
}

bool matches(std::string_view pattern, std::string_view key) {
  if (pattern == key) return true;
  bool pattern_ended = false;
  bool key_ended = false;
  while (!pattern_ended) {
    const std::string_view wanted = take_word(pattern, '.', pattern_ended);
    if (wanted == "#") return true;
    if (key_ended || (take_word(key, '.', key_ended) != wanted && wanted != "*")) return false;
  }
  return key_ended;
}

}  // namespace leveret::mqtt
