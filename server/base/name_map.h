#pragma once

#define XXH_INLINE_ALL
#include <boost/unordered/unordered_flat_map.hpp>
#include <functional>
#include <string>
#include <string_view>
#include <xxhash.h>

namespace leveret {

// Transparent, so that looking up a view builds no std::string.
struct NameHash {
  using is_transparent = void;
  using is_avalanching = void;

  std::size_t operator()(std::string_view name) const { return XXH3_64bits(name.data(), name.size()); }
};

template <typename T>
using NameMap = boost::unordered_flat_map<std::string, T, NameHash, std::equal_to<>>;

}  // namespace leveret
