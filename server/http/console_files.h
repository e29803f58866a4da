#pragma once

#include <span>
#include <string_view>

namespace leveret::http {

struct ConsoleFile {
  std::string_view name;
  std::string_view content;
};

// Returns the files that the build embeds: the contents of console/, Chart.js and dagre.
[[nodiscard]] std::span<const ConsoleFile> console_files();

}  // namespace leveret::http
