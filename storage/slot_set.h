#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

namespace leveret::storage {

// A message's position in its page.
using Slot = std::uint16_t;

inline constexpr Slot slots_per_page = 512;

// A set of slots that can be walked in order, which a std::bitset cannot.
class SlotSet {
 public:
  static constexpr Slot none = slots_per_page;
  using Words = std::array<std::uint64_t, slots_per_page / 64>;

  [[nodiscard]] static SlotSet below(Slot end) {
    SlotSet set;
    std::fill_n(set.words_.begin(), end / 64U, ~std::uint64_t{0});
    if (end < slots_per_page) set.words_[end / 64U] = bit(end) - 1;
    return set;
  }

  void insert(Slot slot) { words_[slot / 64U] |= bit(slot); }
  void erase(Slot slot) { words_[slot / 64U] &= ~bit(slot); }
  [[nodiscard]] bool contains(Slot slot) const { return (words_[slot / 64U] & bit(slot)) != 0; }

  // The lowest member that is at least `from`, or `none`.
  [[nodiscard]] Slot first(Slot from = 0) const {
    std::uint64_t wanted = ~(bit(from) - 1);
    for (std::size_t word = from / 64U; word < words_.size(); ++word, wanted = ~std::uint64_t{0}) {
      const std::uint64_t members = words_[word] & wanted;
      if (members != 0) return static_cast<Slot>(word * 64 + static_cast<std::size_t>(std::countr_zero(members)));
    }
    return none;
  }
  [[nodiscard]] Slot next(Slot slot) const { return first(static_cast<Slot>(slot + 1)); }
  // The highest member that is below `end`, or `none`.
  [[nodiscard]] Slot last(Slot end = slots_per_page) const {
    for (std::size_t word = (end + 63U) / 64U; word-- > 0;) {
      const std::uint64_t members = word == end / 64U ? words_[word] & (bit(end) - 1) : words_[word];
      if (members != 0) return static_cast<Slot>(word * 64 + 63 - static_cast<std::size_t>(std::countl_zero(members)));
    }
    return none;
  }
  [[nodiscard]] bool empty() const { return first() == none; }
  [[nodiscard]] Slot size() const {
    int members = 0;
    for (const std::uint64_t word : words_) members += std::popcount(word);
    return static_cast<Slot>(members);
  }

  [[nodiscard]] SlotSet within(const SlotSet& other) const {
    SlotSet result;
    std::ranges::transform(words_, other.words_, result.words_.begin(), [](auto own, auto its) { return own & its; });
    return result;
  }
  [[nodiscard]] SlotSet without(const SlotSet& other) const {
    SlotSet result;
    std::ranges::transform(words_, other.words_, result.words_.begin(), [](auto own, auto its) { return own & ~its; });
    return result;
  }

  [[nodiscard]] Words& words() { return words_; }
  [[nodiscard]] const Words& words() const { return words_; }
  bool operator==(const SlotSet&) const = default;

 private:
  static std::uint64_t bit(Slot slot) { return std::uint64_t{1} << (slot % 64U); }

  Words words_{};
};

}  // namespace leveret::storage
