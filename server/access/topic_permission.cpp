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

constexpr std::string_view client_variable = "{client_id}";

// As on RabbitMQ, the empty pattern allows only the empty key. A name is never searched for further variables.
std::string expanded(std::string_view text, const TopicPermission::Variables& variables) {
  if (text.empty()) return "^$";
  std::string pattern;
  const auto expand = [&](std::string_view variable, std::string_view value) {
    if (!text.starts_with(variable)) return false;
    append_escaped(pattern, value);
    text.remove_prefix(variable.size());
    return true;
  };
  while (!text.empty()) {
    if (expand("{username}", variables.user) || expand("{vhost}", variables.host) ||
        expand(client_variable, variables.client_id.value_or(client_variable)))
      continue;
    pattern += text.front();
    text.remove_prefix(1);
  }
  return pattern;
}

}  // namespace

TopicPermission::Rule::Rule(std::string given, const Variables& variables)
    : text(std::move(given)),
      pattern(expanded(text, variables)),
      allows_all(text == ".*" || text == "^.*" || text == "^.*$") {}

TopicPermission::TopicPermission(std::string write, std::string read, const Variables& variables)
    : write_(std::move(write), variables),
      read_(std::move(read), variables),
      names_client_(write_.text.find(client_variable) != std::string::npos ||
                    read_.text.find(client_variable) != std::string::npos) {}

}  // namespace leveret
