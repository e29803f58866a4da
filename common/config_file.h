#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace leveret {

struct Setting {
  std::size_t line;
  std::string name;  // In lower case, with dashes for underscores.
  std::string value;
  std::string section;
};

struct ConfigSyntax {
  bool has_sections = false;     // A line `[section]` then gives a setting with no name.
  std::string verbatim_setting;  // The name of a setting whose value keeps its quotes and any comment.
};

// Reads `name = value` lines. CLI11's own reader gives no line numbers, and cuts a path at a space or a '#'.
// Throws std::runtime_error, naming the file and line.
[[nodiscard]] std::vector<Setting> read_config_file(const std::string& path, const ConfigSyntax& syntax = {});

}  // namespace leveret
