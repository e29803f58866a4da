#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "server/exchanges/binding_list.h"

namespace leveret {

// Patterns form a trie of words. Matching follows every branch at once and enters a node at most once per word, so
// it costs at most words × nodes, whatever the patterns.
class TopicExchange final : public ExchangeType {
 public:
  void bind(const Binding& binding) override;
  void unbind(const Binding& binding) override;
  void route(std::string_view key, const Message&, Matches& out) const override { match(key, out); }
  [[nodiscard]] Basis basis() const override { return Basis::key; }
  void match(std::string_view key, Matches& out) const;

 private:
  struct Node {
    NameMap<std::unique_ptr<Node>> literals;
    std::unique_ptr<Node> one_word;   // "*"
    std::unique_ptr<Node> any_words;  // "#"
    bool repeats = false;             // It is some node's `any_words`.
    BindingList bindings;
    mutable std::uint64_t entered_at = 0;

    std::unique_ptr<Node>& child(std::string_view word);
    void erase_child(std::string_view word);
    [[nodiscard]] bool is_unused() const { return bindings.empty() && literals.empty() && !one_word && !any_words; }
  };

  void enter(const Node* node) const;

  Node root_;
  mutable std::uint64_t step_ = 0;
  mutable std::vector<const Node*> current_;
  mutable std::vector<const Node*> next_;
};

// One pattern by itself.
class TopicPattern {
 public:
  // The exchange is never used: a binding must have ends.
  TopicPattern(Exchange& any, std::string_view pattern);

  [[nodiscard]] bool matches(std::string_view key) {
    matches_.clear();
    matcher_.match(key, matches_);
    return !matches_.empty();
  }

 private:
  Binding binding_;
  TopicExchange matcher_;
  Matches matches_;
};

}  // namespace leveret
