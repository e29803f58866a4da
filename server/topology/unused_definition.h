#pragma once

#include <map>
#include <string>

#include "storage/key.h"

namespace leveret {

// An entry of an imported definitions file that the broker has no use for, such as a shovel. It is kept so that an
// export gives back all that was imported.
struct UnusedDefinition {
  std::string section;
  std::string identity;  // A later entry with the same section and identity replaces this entry.
  std::string host;      // The entry is removed when this virtual host or `user` is. Either may be empty.
  std::string user;
  std::string json;
  storage::Id id = 0;
};

using UnusedDefinitions = std::map<std::pair<std::string, std::string>, UnusedDefinition>;

}  // namespace leveret
