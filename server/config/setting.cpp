#include "server/config/setting.h"

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <charconv>
#include <fmt/core.h>
#include <set>

namespace leveret {

std::string variable_for(const std::string& name) {
  return "LEVERET_" + boost::to_upper_copy(boost::replace_all_copy(name, "-", "_"));
}

void add_switch(CLI::App& app, const std::string& name, bool& value, const char* help) {
  const auto require_switch = [](const std::string& text) {
    const std::set<std::string> words{"true", "false", "yes", "no", "on", "off", "1", "0"};
    return words.contains(boost::to_lower_copy(text)) ? "" : "expected true or false";
  };
  app.add_flag("--" + name, value, help)->envname(variable_for(name))->check(require_switch);
}

CLI::Validator decimal(const char* what, std::uint32_t least, std::uint32_t most) {
  const auto rewrite = [=](std::string& value) -> std::string {
    std::uint32_t number = 0;
    const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), number);
    if (error != std::errc() || end != value.data() + value.size() || number < least || number > most) {
      return fmt::format("'{}' is not {} from {} to {}", value, what, least, most);
    }
    value = std::to_string(number);
    return "";
  };
  return {rewrite, ""};
}

}  // namespace leveret
