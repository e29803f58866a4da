#pragma once

#include <boost/algorithm/string/replace.hpp>
#include <fmt/format.h>

#include "common/utf8.h"
#include "server/http/call.h"

namespace leveret::http {

// Prometheus's text format.
class Exposition {
 public:
  explicit Exposition(Call& call) : call_(call) {
    call.response.set(Header::content_type, "text/plain; version=0.0.4; charset=utf-8");
  }

  void family(std::string_view name, std::string_view help, std::string_view type = "") {
    name_ = name;
    if (type.empty()) type = name.ends_with("_total") ? "counter" : "gauge";
    call_.write(fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, type));
  }

  void sample(auto value, std::string_view labels = "", std::string_view suffix = "") {
    call_.write(labels.empty() ? fmt::format("{}{} {}\n", name_, suffix, value)
                               : fmt::format("{}{}{{{}}} {}\n", name_, suffix, labels, value));
  }

  void single(std::string_view name, std::string_view help, auto value, std::string_view labels = "") {
    family(name, help);
    sample(value, labels);
  }

 private:
  Call& call_;
  std::string name_;
};

// A label must be UTF-8, and two names must not share one, or Prometheus would see one series twice. So an invalid byte
// becomes U+FFFD and its value in hexadecimal, and a U+FFFD in the name itself is doubled.
[[nodiscard]] inline std::string label(std::string_view name, std::string_view value) {
  std::string text;
  split_utf8(
      boost::replace_all_copy(std::string(value), "\uFFFD", "\uFFFD\uFFFD"),
      [&](std::string_view valid) { text += valid; },
      [&](unsigned char byte) { text += fmt::format("\uFFFD{:02X}", byte); });
  boost::replace_all(text, "\\", "\\\\");
  boost::replace_all(text, "\"", "\\\"");
  boost::replace_all(text, "\n", "\\n");
  return fmt::format(R"({}="{}")", name, text);
}

}  // namespace leveret::http
