#include "server/access/topic_permission.h"

#include <utility>

namespace leveret {
namespace {

void append_escaped(std::string& pattern, std::string_view text) {
  constexpr std::string_view special = R"(\^$.|?*+()[]{}-# )";
  for (const char character : text) {
    if (special.find(character) != std::string_view::npos) pattern += '\\';
    pattern += character;
  }
}

// As on RabbitMQ, the empty pattern allows only the empty key. A name is never searched for further variables.
std::string expanded(std::string_view text, std::string_view user, std::string_view host) {
  constexpr std::string_view user_variable = "{username}";
  constexpr std::string_view host_variable = "{vhost}";
  if (text.empty()) return "^$";
  std::string pattern;
  while (!text.empty()) {
    if (text.starts_with(user_variable)) {
      append_escaped(pattern, user);
      text.remove_prefix(user_variable.size());
    } else if (text.starts_with(host_variable)) {
      append_escaped(pattern, host);
      text.remove_prefix(host_variable.size());
    } else {
      pattern += text.front();
      text.remove_prefix(1);
    }
  }
  return pattern;
}

}  // namespace

TopicPermission::Rule::Rule(std::string given, std::string_view user, std::string_view host)
    : text(std::move(given)),
      pattern(expanded(text, user, host)),
      allows_all(text == ".*" || text == "^.*" || text == "^.*$") {}

TopicPermission::TopicPermission(std::string write, std::string read, std::string_view user, std::string_view host)
    : write_(std::move(write), user, host), read_(std::move(read), user, host) {}

}  // namespace leveret
