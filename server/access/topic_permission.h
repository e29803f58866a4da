#pragma once

#include <map>
#include <string>
#include <string_view>

#include "server/access/permissions.h"

namespace leveret {

// The keys that one user may publish to, and bind with, on one exchange.
class TopicPermission {
 public:
  // In both patterns, {username} and {vhost} stand for `user` and `host`, as plain text.
  TopicPermission(std::string write, std::string read, std::string_view user, std::string_view host);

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
    Rule(std::string given, std::string_view user, std::string_view host);

    std::string text;
    Pattern pattern;
    bool allows_all;
  };

  [[nodiscard]] const Rule& rule(Right right) const { return right == Right::write ? write_ : read_; }

  Rule write_;
  Rule read_;
};

// By virtual host, and then by exchange. No inner map is empty.
using TopicPermissions = std::map<std::string, std::map<std::string, TopicPermission, std::less<>>, std::less<>>;

}  // namespace leveret
