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

// Reads `name = value` lines. CLI11's own reader gives no line numbers, and cuts a path at a space or a '#'.
// Throws std::runtime_error, naming the file and line. With sections, a line `[section]` gives a setting with no name.
[[nodiscard]] std::vector<Setting> read_config_file(const std::string& path, bool has_sections = false);

}  // namespace leveret
