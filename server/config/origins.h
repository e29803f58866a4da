#pragma once

#include <string>
#include <vector>

namespace leveret {

// Reads comma-separated lists of sites, and returns each site as a browser's Origin header has it. Throws
// std::runtime_error, naming the one that is wrong.
[[nodiscard]] std::vector<std::string> read_origins(const std::vector<std::string>& lists);

}  // namespace leveret
