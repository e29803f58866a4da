#include "server/config/setting.h"

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <fmt/core.h>
#include <set>

#include "common/numbers.h"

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
    const auto number = parse_number<std::uint32_t>(value);
    if (!number || *number < least || *number > most) {
      return fmt::format("'{}' is not {} from {} to {}", value, what, least, most);
    }
    value = std::to_string(*number);
    return "";
  };
  return {rewrite, ""};
}

}  // namespace leveret
