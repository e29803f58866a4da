#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/leveretctl/moving/shovel.h"

namespace leveret::ctl {

// Reads a definitions file's `shovel` parameters, or only those of one virtual host, or with one of some names. A URI
// without a host means `local`. Throws std::runtime_error, naming the shovel and its field.
[[nodiscard]] std::vector<Shovel> shovels_in(const json::object& definitions, const Address& local,
                                             const std::optional<std::string>& vhost,
                                             const std::vector<std::string>& names);

}  // namespace leveret::ctl
