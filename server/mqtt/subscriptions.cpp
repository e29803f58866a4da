#include "server/mqtt/subscriptions.h"

#include <algorithm>

#include "server/exchanges/last_value/snapshot.h"
#include "server/mqtt/topics.h"

namespace leveret::mqtt {

void write_options(protocol::FieldWriter& out, const SubscriptionOptions& options) {
  if (options.qos > 0) out.name("x-mqtt-qos").int32(options.qos);
  if (options.no_local) out.name("x-mqtt-no-local").boolean(true);
  if (options.retain_as_published) out.name("x-mqtt-retain-as-published").boolean(true);
  if (options.identifier != 0) out.name("x-mqtt-identifier").integer(options.identifier);
}

// An operator may have made the binding, with any arguments.
SubscriptionOptions options_in(protocol::TableView arguments) {
  const auto number = [&](std::string_view name, std::int64_t most) {
    return std::clamp<std::int64_t>(arguments[name].as_integer().value_or(0), 0, most);
  };
  return {static_cast<std::uint8_t>(number("x-mqtt-qos", 2)), arguments["x-mqtt-no-local"].as_boolean() == true,
          arguments["x-mqtt-retain-as-published"].as_boolean() == true,
          static_cast<std::uint32_t>(number("x-mqtt-identifier", largest_variable_integer))};
}

void Match::add(std::string_view pattern, const SubscriptionOptions& options, std::string_view key, bool is_own) {
  if (is_hidden_from(pattern, key) || (is_own && options.no_local)) return;
  is_found = true;
  qos = std::max(qos, options.qos);
  retains_as_published |= options.retain_as_published;
  if (options.identifier != 0) identifiers.push_back(options.identifier);
}

const Subscriptions::Entry* Subscriptions::find(std::string_view pattern) const {
  const auto found = by_pattern_.find(pattern);
  return found != by_pattern_.end() ? &found->second : nullptr;
}

void Subscriptions::put(const std::string& pattern, protocol::TableView arguments) {
  erase(pattern);
  const auto& added = *by_pattern_.emplace(pattern, Entry{options_in(arguments), protocol::Table(arguments)}).first;
  if (added.second.options.no_local) ++no_local_count_;
  wildcard_levels_ += wildcard_levels_of(pattern);
  if (trie_) {
    add_to_trie(added);
  } else if (size() > most_without_trie) {
    trie_ = std::make_unique<Trie>();
    for (const auto& each : by_pattern_) add_to_trie(each);
  }
}

void Subscriptions::add_to_trie(const Map::value_type& subscription) {
  if (wildcard_levels_of(subscription.first) > 0) (*trie_)[subscription.first] = {&subscription};
}

std::size_t Subscriptions::wildcard_levels_of(std::string_view pattern) {
  return last_value::has_wildcard(pattern) ? 1 + static_cast<std::size_t>(std::ranges::count(pattern, '.')) : 0;
}

void Subscriptions::erase(const std::string& pattern) {
  const auto found = by_pattern_.find(pattern);
  if (found == by_pattern_.end()) return;
  if (found->second.options.no_local) --no_local_count_;
  wildcard_levels_ -= wildcard_levels_of(pattern);
  if (trie_ && wildcard_levels_of(pattern) > 0) {
    (*trie_)[pattern].clear();
    trie_->erase_if_empty(pattern);
  }
  by_pattern_.erase(found);
}

void Subscriptions::match(std::string_view key, bool is_own, Match& match) const {
  if (trie_) {
    // A key that looks like a pattern is found in the trie.
    if (const Entry* exact = find(key); exact != nullptr && wildcard_levels_of(key) == 0)
      match.add(key, exact->options, key, is_own);
    return trie_->match(key, [&](const auto& found) {
      for (const Map::value_type* each : found) match.add(each->first, each->second.options, key, is_own);
    });
  }
  for (const auto& [pattern, entry] : by_pattern_) {
    if (matches(pattern, key)) match.add(pattern, entry.options, key, is_own);
  }
}

}  // namespace leveret::mqtt
