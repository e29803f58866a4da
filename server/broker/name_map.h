#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <functional>
#include <string>
#include <string_view>

namespace leveret {

// Transparent, so that looking up a view builds no std::string.
struct NameHash : std::hash<std::string_view> {
  using is_transparent = void;
  using is_avalanching = void;
};

template <typename T>
using NameMap = boost::unordered_flat_map<std::string, T, NameHash, std::equal_to<>>;

}  // namespace leveret
