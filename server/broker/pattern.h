#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace leveret {

// A regular expression in Perl's syntax, as permissions and policies use. It may match anywhere in a name.
class Pattern {
 public:
  // Throws std::invalid_argument with the cause.
  explicit Pattern(std::string_view text);
  Pattern() : Pattern("") {}

  [[nodiscard]] const std::string& text() const { return text_; }
  // False too for a name on which the expression would backtrack for too long.
  [[nodiscard]] bool matches(std::string_view name) const;

 private:
  struct Compiled;

  std::string text_;
  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace leveret
