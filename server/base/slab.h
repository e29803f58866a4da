#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "server/base/prefetch.h"

namespace leveret {

// Objects that each stay at one address and one index, so that a walk over them can pause while they come and go.
// The slots of erased objects are reused, and a slab of several blocks frees them when it becomes empty.
template <typename T>
class Slab {
 public:
  [[nodiscard]] std::size_t end() const { return end_; }
  // Requires that an object exists at `index`.
  [[nodiscard]] T& operator[](std::size_t index) const {
    return *place_at(index);  // NOLINT(bugprone-unchecked-optional-access)
  }
  // Reads none of the object's memory. Requires that `index` is below end().
  [[nodiscard]] const void* address_of(std::size_t index) const { return &place_at(index); }
  // Returns null if no object exists at `index`.
  [[nodiscard]] T* at(std::size_t index) const {
    if (index >= end_) return nullptr;
    std::optional<T>& place = place_at(index);
    return place ? &*place : nullptr;
  }

  // The object is constructed from its index and `arguments`.
  T& emplace(auto&&... arguments) {
    if (free_.empty()) {
      if (end_ % block_size == 0) blocks_.push_back(std::make_unique<Block>());
      free_.push_back(end_++);
    }
    const std::uint32_t index = free_.back();
    free_.pop_back();
    return place_at(index).emplace(index, std::forward<decltype(arguments)>(arguments)...);
  }

  void erase(std::uint32_t index) {
    place_at(index).reset();
    free_.push_back(index);
    if (free_.size() == end_ && blocks_.size() > 1) *this = {};
  }

  // Removes the last index and any object there, to destroy a slab in steps. Nothing may be added afterwards.
  void pop_back() {
    place_at(--end_).reset();
    if (end_ % block_size == 0) blocks_.pop_back();
  }

 private:
  static constexpr std::uint32_t block_size = 32;
  struct alignas(cache_line_bytes) Block : std::array<std::optional<T>, block_size> {};

  [[nodiscard]] std::optional<T>& place_at(std::size_t index) const {
    return (*blocks_[index / block_size])[index % block_size];
  }

  std::vector<std::unique_ptr<Block>> blocks_;
  std::vector<std::uint32_t> free_;
  std::uint32_t end_ = 0;
};

}  // namespace leveret
