#pragma once

#include <boost/container/small_vector.hpp>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "protocol/field_writer.h"
#include "server/base/topic_trie.h"
#include "server/mqtt/codec/packets.h"

namespace leveret::mqtt {

// A subscription's options are stored as its binding's arguments.
void write_options(protocol::FieldWriter& out, const SubscriptionOptions& options);
[[nodiscard]] SubscriptionOptions options_in(protocol::TableView arguments);

// How a message is to be sent, by all the subscriptions that it matches.
struct Match {
  bool is_found = false;
  std::uint8_t qos = 0;
  bool retains_as_published = false;
  boost::container::small_vector<std::uint32_t, 2> identifiers;

  // Requires that the pattern matches the key. `is_own` says whether the subscriber published the message.
  void add(std::string_view pattern, const SubscriptionOptions& options, std::string_view key, bool is_own);
};

// A connected client's subscriptions, other than shared ones. A queue's message does not say which bindings brought
// it, so it is matched again here.
class Subscriptions {
 public:
  struct Entry {
    SubscriptionOptions options;
    protocol::Table arguments;  // Its binding's.
  };

  [[nodiscard]] std::size_t size() const { return by_pattern_.size(); }
  [[nodiscard]] bool has_no_local() const { return no_local_count_ > 0; }
  // Counts the levels of the patterns that have a wildcard.
  [[nodiscard]] std::size_t wildcard_levels() const { return wildcard_levels_; }
  [[nodiscard]] static std::size_t wildcard_levels_of(std::string_view pattern);
  [[nodiscard]] const Entry* find(std::string_view pattern) const;

  // Replaces any subscription with that pattern.
  void put(const std::string& pattern, protocol::TableView arguments);
  void erase(const std::string& pattern);

  void match(std::string_view key, bool is_own, Match& match) const;

 private:
  using Map = std::map<std::string, Entry, std::less<>>;
  using Trie = TopicTrie<boost::container::small_vector<const Map::value_type*, 1>>;

  // A trie takes kilobytes, so up to this many subscriptions are tried one by one.
  static constexpr std::size_t most_without_trie = 8;

  void add_to_trie(const Map::value_type& subscription);

  Map by_pattern_;
  std::unique_ptr<Trie> trie_;  // It has only the patterns with a wildcard.
  std::size_t wildcard_levels_ = 0;
  std::size_t no_local_count_ = 0;
};

}  // namespace leveret::mqtt
