#pragma once

#include <array>
#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <vector>

#include "server/paging/page.h"

namespace leveret {

// The x-deduplication-header of each live message in a list. Each value is kept as 128 bits of its SHA-256, so that a
// long value takes no more memory, and nobody can make two that collide.
class UniqueKeys {
 public:
  [[nodiscard]] bool contains_key_of(const Message& message) const { return keys_.contains(key_of(message)); }
  void add(const Page& page, Slot slot, const Message& message);
  void remove(const Page& page, Slot slot);
  void remove_all(const Page& page);

 private:
  using Key = std::array<std::uint64_t, 2>;  // All zeros means no key.
  struct FirstHalf {
    using is_avalanching = void;
    std::size_t operator()(const Key& key) const { return key[0]; }
  };

  [[nodiscard]] static Key key_of(const Message& message);

  boost::unordered_flat_set<Key, FirstHalf> keys_;
  boost::unordered_flat_map<const Page*, std::vector<Key>> by_slot_;
};

}  // namespace leveret
