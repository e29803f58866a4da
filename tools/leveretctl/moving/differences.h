#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tools/leveretctl/output.h"

namespace leveret::ctl {

// A queue's setting, from its arguments or its policies as the API lists them. Of two numbers it is the lower.
[[nodiscard]] std::optional<std::uint64_t> queue_setting(const json::value& queue, const std::string& name);
// Sentences on what a migration will change or leave behind, beyond what the import warns of.
[[nodiscard]] std::vector<std::string> differences_in(const json::value& definitions, const json::array& queues);

}  // namespace leveret::ctl
