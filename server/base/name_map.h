#pragma once

#define XXH_INLINE_ALL
#include <boost/unordered/unordered_flat_map.hpp>
#include <string>
#include <string_view>
#include <xxhash.h>

#include "protocol/wire.h"

namespace leveret {

// Transparent, so that looking up a view builds no std::string.
struct NameHash {
  using is_transparent = void;
  using is_avalanching = void;

  std::size_t operator()(std::string_view name) const { return XXH3_64bits(name.data(), name.size()); }
};

struct SameName {
  using is_transparent = void;

  bool operator()(std::string_view left, std::string_view right) const { return protocol::same_bytes(left, right); }
};

template <typename T>
using NameMap = boost::unordered_flat_map<std::string, T, NameHash, SameName>;

}  // namespace leveret
