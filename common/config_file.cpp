#include "common/config_file.h"

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <cerrno>
#include <fmt/core.h>
#include <optional>
#include <sstream>
#include <stdexcept>

#include "common/text_file.h"

namespace leveret {
namespace {

// A value ends at its closing quote, or else at a '#' that follows white space. Returns nullopt if it is badly quoted.
std::optional<std::string> read_value(const std::string& text) {
  if (text.starts_with('"') || text.starts_with('\'')) {
    const std::size_t close = text.find(text.front(), 1);
    if (close == std::string::npos) return std::nullopt;
    const std::string rest = boost::trim_copy(text.substr(close + 1));
    return rest.empty() || rest.starts_with('#') ? std::optional(text.substr(1, close - 1)) : std::nullopt;
  }
  return text.starts_with('#') ? "" : boost::trim_copy(text.substr(0, std::min(text.find(" #"), text.find("\t#"))));
}

}  // namespace

std::vector<Setting> read_config_file(const std::string& path, const ConfigSyntax& syntax) {
  std::vector<Setting> settings;
  std::istringstream lines(read_text_file(path, 1));
  std::size_t number = 0;
  std::string section;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    boost::trim(line);
    const auto fail = [&](const char* why) { throw std::runtime_error(fmt::format("{}:{}: {}", path, number, why)); };
    if (line.find('\r') != std::string::npos) fail("lines must end with LF or CRLF, not CR alone");
    if (line.empty() || line.starts_with('#') || line.starts_with(';')) continue;
    if (line.find("\u00A0") != std::string::npos) fail("the line holds a no-break space");
    if (syntax.has_sections && line.starts_with('[')) {
      const std::string heading = read_value(line).value_or("");
      if (!heading.ends_with(']')) fail("expected '[name]'");
      section = boost::trim_copy(heading.substr(1, heading.size() - 2));
      settings.push_back({number, "", "", section});
      continue;
    }
    const std::size_t equals = line.find('=');
    if (equals == std::string::npos) fail("expected 'name = value'");
    std::string name = boost::to_lower_copy(boost::trim_copy(line.substr(0, equals)));
    // The error does not quote the text before the '=', which may be part of a password.
    if (name.empty() || name.find_first_of(" \t:") != std::string::npos) fail("expected 'name = value'");
    std::ranges::replace(name, '_', '-');
    const std::string text = boost::trim_copy(line.substr(equals + 1));
    const auto value = name == syntax.verbatim_setting ? text : read_value(text);
    if (!value) fail("a quoted value must end with its closing quote");
    settings.push_back({number, std::move(name), value.value_or(""), section});
  }
  return settings;
}

}  // namespace leveret
