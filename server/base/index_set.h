#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstddef>
#include <cstdint>

namespace leveret {

// A set of numbers that takes a few bits for each where they are close together, and so stays in the processor's cache.
class IndexSet {
 public:
  static constexpr std::uint32_t word_bits = 64;

  [[nodiscard]] bool contains(std::uint32_t index) const {
    const auto found = words_.find(index / word_bits);
    return found != words_.end() && (found->second & bit(index)) != 0;
  }
  void insert(std::uint32_t index) { words_[index / word_bits] |= bit(index); }
  void insert_all_below(std::uint32_t end) {
    words_.reserve(end / word_bits + 1);
    for (std::uint32_t word = 0; word < end / word_bits; ++word) words_[word] = ~std::uint64_t{0};
    if (end % word_bits != 0) words_[end / word_bits] |= bit(end) - 1;
  }
  void erase(std::uint32_t index) {
    const auto found = words_.find(index / word_bits);
    if (found == words_.end()) return;
    found->second &= ~bit(index);
    if (found->second == 0) words_.erase(found);
  }

 private:
  static std::uint64_t bit(std::uint32_t index) { return std::uint64_t{1} << (index % word_bits); }

  boost::unordered_flat_map<std::uint32_t, std::uint64_t> words_;
};

}  // namespace leveret
