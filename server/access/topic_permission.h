#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "server/access/permissions.h"

namespace leveret {

// The keys that one user may publish to, and bind with, on one exchange.
class TopicPermission {
 public:
  // What {username}, {vhost} and {client_id} stand for in both patterns, as plain text. Without a client's id, that
  // variable stands for itself.
  struct Variables {
    std::string_view user;
    std::string_view host;
    std::optional<std::string_view> client_id{};
  };

  TopicPermission(std::string write, std::string read, const Variables& variables);
  TopicPermission(std::string write, std::string read, std::string_view user, std::string_view host)
      : TopicPermission(std::move(write), std::move(read), {user, host}) {}

  [[nodiscard]] bool names_client() const { return names_client_; }
  [[nodiscard]] bool has_same_texts(const TopicPermission& other) const {
    return write_.text == other.write_.text && read_.text == other.read_.text;
  }

  // These require `right` to be write or read. text() returns the pattern as it was given.
  [[nodiscard]] const std::string& text(Right right) const { return rule(right).text; }
  [[nodiscard]] const std::string& error(Right right) const { return rule(right).pattern.error(); }
  [[nodiscard]] bool allows(Right right, std::string_view key) const {
    return rule(right).allows_all || rule(right).pattern.matches(key);
  }
  // May return false for an unusual spelling of such a pattern.
  [[nodiscard]] bool allows_all(Right right) const { return rule(right).allows_all; }

 private:
  struct Rule {
    Rule(std::string given, const Variables& variables);

    std::string text;
    Pattern pattern;
    bool allows_all;
  };

  [[nodiscard]] const Rule& rule(Right right) const { return right == Right::write ? write_ : read_; }

  Rule write_;
  Rule read_;
  bool names_client_;
};

// By virtual host, and then by exchange. No inner map is empty.
using TopicPermissions = std::map<std::string, std::map<std::string, TopicPermission, std::less<>>, std::less<>>;

}  // namespace leveret
