#pragma once

#include <map>
#include <string>

#include "storage/key.h"

namespace leveret {

// A parameter or global parameter that the broker stores and exports but does not act on, such as a shovel.
struct Parameter {
  std::string section;   // Its section of a definitions file.
  std::string identity;  // A later entry with the same section and identity replaces this entry.
  std::string host;      // The entry is removed when this virtual host or `user` is. Either may be empty.
  std::string user;
  std::string json;  // The whole entry.
  storage::Id id = 0;
};

using Parameters = std::map<std::pair<std::string, std::string>, Parameter>;

}  // namespace leveret
