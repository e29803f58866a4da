#pragma once

#include <string_view>

#include "server/base/topic_trie.h"
#include "server/exchanges/binding_list.h"

namespace leveret {

class TopicExchange final : public ExchangeType {
 public:
  void bind(const Binding& binding) override { patterns_[binding.key].add(binding); }
  void unbind(const Binding& binding) override {
    patterns_[binding.key].remove(binding);
    patterns_.erase_if_empty(binding.key);
  }
  void route(std::string_view key, const Message&, Matches& out) const override { match(key, out); }
  [[nodiscard]] Basis basis() const override { return Basis::key; }
  [[nodiscard]] bool has_topic_keys() const override { return true; }
  [[nodiscard]] bool matches_patterns() const override { return true; }
  void match(std::string_view key, Matches& out) const;

 private:
  TopicTrie<BindingList> patterns_;
};

}  // namespace leveret
