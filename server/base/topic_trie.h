#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "server/base/name_map.h"

namespace leveret {

// A map from topic patterns to values, which finds every pattern that matches a key. In a pattern, "*" stands for one
// word and "#" for any number. Matching follows every branch at once and enters a node at most once per word, so it
// costs at most words × nodes, whatever the patterns. `Value` is a container: an empty one counts as absent.
template <typename Value>
class TopicTrie {
 public:
  // Adds the pattern with an empty value if it is absent.
  Value& operator[](std::string_view pattern) {
    Node* node = &root_;
    for_each_word(pattern, [&](std::string_view word) {
      std::unique_ptr<Node>& child = node->child(word);
      if (!child) child = std::make_unique<Node>();
      node = child.get();
      node->repeats = word == "#";
    });
    return node->value;
  }

  // Requires that the pattern is present. If its value is empty, frees the nodes that no other pattern needs.
  void erase_if_empty(std::string_view pattern) {
    std::vector<std::pair<Node*, std::string_view>> path;
    Node* node = &root_;
    for_each_word(pattern, [&](std::string_view word) {
      path.emplace_back(node, word);
      node = node->child(word).get();
    });
    for (; !path.empty() && node->is_unused(); path.pop_back()) {
      node = path.back().first;
      node->erase_child(path.back().second);
    }
  }

  // Calls `visit` once with the value of each pattern that matches, and perhaps with some empty values.
  void match(std::string_view key, const auto& visit) const {
    const std::uint64_t first_step = ++step_;
    // A "#" may match no words, so entering a node also enters the "#" after it. One that ends every pattern through it
    // matches whatever is left of the key.
    const auto enter = [&](const Node* node) {
      for (; node != nullptr && node->entered_at != step_; node = node->any_words.get()) {
        const bool is_new = std::exchange(node->entered_at, step_) < first_step;
        if (!node->repeats || node->has_children()) {
          next_.push_back(node);
        } else if (is_new) {
          visit(node->value);
        }
      }
    };
    next_.clear();
    enter(&root_);
    for (std::size_t begin = 0; has_word_at(key, begin) && !next_.empty();) {
      const std::string_view word = take_word(key, begin);
      ++step_;
      current_.swap(next_);
      next_.clear();
      for (const Node* node : current_) {
        if (node->repeats) enter(node);
        enter(node->one_word.get());
        if (node->literals.empty()) continue;
        if (const auto found = node->literals.find(word); found != node->literals.end()) enter(found->second.get());
      }
    }
    for (const Node* node : next_) visit(node->value);
  }

 private:
  struct Node {
    NameMap<std::unique_ptr<Node>> literals;
    std::unique_ptr<Node> one_word;   // "*"
    std::unique_ptr<Node> any_words;  // "#"
    bool repeats = false;             // This node is its parent's `any_words`.
    Value value;
    mutable std::uint64_t entered_at = 0;

    std::unique_ptr<Node>& child(std::string_view word) {
      if (word == "*") return one_word;
      if (word == "#") return any_words;
      return literals[std::string(word)];
    }
    void erase_child(std::string_view word) {
      child(word).reset();
      literals.erase(word);
    }
    [[nodiscard]] bool has_children() const { return !literals.empty() || one_word || any_words; }
    [[nodiscard]] bool is_unused() const { return value.empty() && !has_children(); }
  };

  // The empty key has no words; any other has one more than it has dots.
  static bool has_word_at(std::string_view key, std::size_t begin) { return !key.empty() && begin <= key.size(); }
  static std::string_view take_word(std::string_view key, std::size_t& begin) {
    const std::string_view rest = key.substr(begin);
    const std::string_view word(rest.begin(), std::ranges::find(rest, '.'));
    begin += word.size() + 1;
    return word;
  }
  static void for_each_word(std::string_view key, const auto& visit) {
    for (std::size_t begin = 0; has_word_at(key, begin);) visit(take_word(key, begin));
  }

  Node root_;
  mutable std::uint64_t step_ = 0;
  mutable std::vector<const Node*> current_;
  mutable std::vector<const Node*> next_;
};

// Matches keys against a single pattern.
class TopicPattern {
 public:
  explicit TopicPattern(std::string_view pattern) { trie_[pattern].is_end = true; }

  [[nodiscard]] bool matches(std::string_view key) const {
    bool found = false;
    trie_.match(key, [&](const Mark& mark) { found |= mark.is_end; });
    return found;
  }

 private:
  struct Mark {
    bool is_end = false;
    [[nodiscard]] bool empty() const { return !is_end; }
  };

  TopicTrie<Mark> trie_;
};

}  // namespace leveret
