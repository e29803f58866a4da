#pragma once

#include <algorithm>
#include <string>
#include <string_view>

namespace leveret {

// Respells what PCRE2 would refuse or misread in two kinds of pattern: those written for RabbitMQ, which has the laxer
// PCRE 8, and those stored by a Leveret that matched with Boost.Regex. Everything else is copied.
class Pcre2Spelling {
 public:
  [[nodiscard]] static std::string of(std::string_view pattern) {
    Pcre2Spelling spelling(pattern);
    while (!spelling.rest_.empty()) spelling.take_item();
    return std::move(spelling.out_);
  }

 private:
  explicit Pcre2Spelling(std::string_view pattern) : rest_(pattern) {}

  static bool is_any_of(char letter, std::string_view letters) {
    return letters.find(letter) != std::string_view::npos;
  }

  void take_item() {
    if (rest_.size() > 1 && rest_[0] == '\\') return take_escape(rest_[1]);
    if (in_class_) return take_class_item();
    if (rest_[0] == '{') return take_brace();
    in_class_ = rest_[0] == '[';
    copy(1);
    if (in_class_ && rest_.starts_with('^')) copy(1);
    if (in_class_ && rest_.starts_with(']')) copy(1);
  }

  void take_escape(char letter) {
    if (letter == 'Q') return copy(std::min(rest_.find("\\E"), rest_.size()) + 2);
    if (letter == 'c') return copy(3);
    // These letters have no meaning after a backslash, and so stand for themselves.
    if (is_any_of(letter, "ijmqyFIJMOTY") || (in_class_ && is_any_of(letter, "zABCGKRXZ"))) return replace(2, {letter});
    if (const char* anchor = in_class_ ? nullptr : boost_anchor(letter)) return replace(2, anchor);
    if (is_any_of(letter, "pP")) return take_property(letter == 'P');
    copy(2);
    if (in_class_ && is_any_of(letter, "dDhHsSvVwW")) end_set();
  }

  // PCRE 8 has only Unicode's properties, which start with a capital. To Boost.Regex, \p{lower} is [[:lower:]].
  void take_property(bool is_negated) {
    const bool has_braces = rest_.substr(2).starts_with('{');
    const std::size_t size = has_braces ? std::min(rest_.find('}'), rest_.size()) + 1 : 3;
    const std::string_view name = has_braces ? rest_.substr(3, size - 4) : rest_.substr(2, 1);
    if (!in_class_ && size <= rest_.size() && !name.empty() && name[0] >= 'a' && name[0] <= 'z')
      return replace(size, std::string(is_negated ? "[[:^" : "[[:").append(name).append(":]]"));
    copy(size);
    if (in_class_) end_set();
  }

  static const char* boost_anchor(char letter) {
    switch (letter) {
      case '<': return R"((?:\b(?=\w)))";
      case '>': return R"((?:\b(?<=\w)))";
      case '`': return R"((?:\A))";
      case '\'': return R"((?:\z))";
      default: return nullptr;
    }
  }

  void take_class_item() {
    const std::string_view item = rest_.substr(0, rest_.find_first_of("[]", 1));
    if (item.starts_with("[:") && item.ends_with(':')) {
      copy(item.size() + 1);
      return end_set();
    }
    in_class_ = rest_[0] != ']';
    copy(1);
  }

  // No range can start at a set of characters, so the hyphen in [\w-.] is a plain one.
  void end_set() {
    if (rest_.starts_with('-')) replace(1, "\\-");
  }

  // Boost.Regex, like Perl, allows spaces in a count such as {1, 8}.
  void take_brace() {
    const std::size_t end = rest_.find_first_not_of("0123456789, ", 1);
    if (end == std::string_view::npos || rest_[end] != '}') return copy(1);
    std::string count(rest_.substr(0, end + 1));
    std::erase(count, ' ');
    if (is_any_of(count[1], ",}")) return copy(1);
    replace(end + 1, count);
  }

  void copy(std::size_t size) { replace(size, std::string(rest_.substr(0, size))); }
  void replace(std::size_t size, const std::string& spelling) {
    out_ += spelling;
    rest_.remove_prefix(std::min(size, rest_.size()));
  }

  std::string_view rest_;
  std::string out_;
  bool in_class_ = false;
};

}  // namespace leveret
