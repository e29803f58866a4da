#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace leveret {

// A regular expression in PCRE's syntax, as permissions and policies use. It may match anywhere in a name.
class Pattern {
 public:
  // Accepts any text, so that a stored pattern cannot stop the broker starting. Check error() on a new pattern.
  explicit Pattern(std::string_view text);
  Pattern() : Pattern("") {}
  // Returns a pattern that finds `text` itself, in any letter case of any script.
  [[nodiscard]] static Pattern containing(std::string_view text);

  [[nodiscard]] const std::string& text() const { return text_; }
  // Returns why the text is not a regular expression, or an empty string if it is valid.
  [[nodiscard]] const std::string& error() const { return compiled_->error; }
  // Also returns false if the pattern has an error, or would backtrack for too long on this name.
  [[nodiscard]] bool matches(std::string_view name) const;
  // Throws std::runtime_error if it would backtrack for too long. Requires that there is no error().
  [[nodiscard]] bool search(std::string_view name) const { return compiled_->search(name); }

 private:
  struct Compiled {
    std::function<bool(std::string_view)> search;  // Throws std::runtime_error when it gives up.
    std::string error;
  };

  std::string text_;
  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace leveret
