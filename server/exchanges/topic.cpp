#include "server/exchanges/topic.h"

#include <algorithm>

#include "server/broker/exchange.h"

namespace leveret {
namespace {

// The empty key has no words; any other has one more than it has dots.
void for_each_word(std::string_view key, const auto& visit) {
  if (key.empty()) return;
  for (std::size_t begin = 0; begin <= key.size();) {
    const std::string_view rest = key.substr(begin);
    const std::string_view word(rest.begin(), std::ranges::find(rest, '.'));
    visit(word);
    begin += word.size() + 1;
  }
}

}  // namespace

std::unique_ptr<TopicExchange::Node>& TopicExchange::Node::child(std::string_view word) {
  if (word == "*") return one_word;
  if (word == "#") return any_words;
  return literals[std::string(word)];
}

void TopicExchange::Node::erase_child(std::string_view word) {
  child(word).reset();
  literals.erase(word);
}

void TopicExchange::bind(const Binding& binding) {
  Node* node = &root_;
  for_each_word(binding.key, [&](std::string_view word) {
    std::unique_ptr<Node>& child = node->child(word);
    if (!child) child = std::make_unique<Node>();
    node = child.get();
    node->repeats = word == "#";
  });
  node->bindings.add(binding);
}

void TopicExchange::unbind(const Binding& binding) {
  std::vector<std::pair<Node*, std::string_view>> path;
  Node* node = &root_;
  for_each_word(binding.key, [&](std::string_view word) {
    path.emplace_back(node, word);
    node = node->child(word).get();
  });
  node->bindings.remove(binding);
  for (; !path.empty() && node->is_unused(); path.pop_back()) {
    node = path.back().first;
    node->erase_child(path.back().second);
  }
}

[[gnu::flatten]] void TopicExchange::match(std::string_view key, Matches& out) const {
  ++step_;
  next_.clear();
  enter(&root_);
  for_each_word(key, [this](std::string_view word) {
    ++step_;
    current_.swap(next_);
    next_.clear();
    for (const Node* node : current_) {
      if (node->repeats) enter(node);
      enter(node->one_word.get());
      if (node->literals.empty()) continue;
      if (const auto found = node->literals.find(word); found != node->literals.end()) enter(found->second.get());
    }
  });
  for (const Node* node : next_) node->bindings.append_to(out);
}

// A "#" may match no words, so entering a node also enters the "#" after it.
void TopicExchange::enter(const Node* node) const {
  for (; node != nullptr && node->entered_at != step_; node = node->any_words.get()) {
    node->entered_at = step_;
    next_.push_back(node);
  }
}

TopicPattern::TopicPattern(Exchange& any, std::string_view pattern) : binding_(any, any, pattern, {}) {
  matcher_.bind(binding_);
}

}  // namespace leveret
