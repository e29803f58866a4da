#pragma once

#include <array>
#include <cstdlib>
#include <new>
#include <utility>

namespace leveret {

// Reuses the memory of freed small messages, which takes a tenth of the instructions of free() and malloc(). Every
// block comes from malloc(), and so can also be given to realloc() or free().
class MessageMemory {
 public:
  constexpr MessageMemory() = default;
  MessageMemory(const MessageMemory&) = delete;
  MessageMemory& operator=(const MessageMemory&) = delete;

  // Returns the size that malloc() would round `size` up to anyway.
  [[nodiscard]] static constexpr std::size_t block_size(std::size_t size) { return class_of(size) * step + step / 2; }

  [[nodiscard]] void* take(std::size_t size) {
    if (size <= largest && spare_[class_of(size)] != nullptr) {
      Spare*& first = spare_[class_of(size)];
      spare_bytes_ -= block_size(size);
      return std::exchange(first, first->next);
    }
    if (size <= largest && spare_bytes_ > 0 && is_full()) free_spares();
    void* block = std::malloc(block_size(size));
    if (block == nullptr) throw std::bad_alloc();
    return block;
  }

  // Requires that the block has at least block_size(size) bytes.
  void give_back(void* block, std::size_t size) {
    if (size > largest || is_full()) return std::free(block);
    Spare*& first = spare_[class_of(size)];
    first = new (block) Spare{first};
    spare_bytes_ += block_size(size);
  }

 private:
  struct Spare {
    Spare* next;
  };

  static constexpr std::size_t step = 16;
  static constexpr std::size_t largest = 2048;
#ifdef LEVERET_SANITIZE
  // No block is reused, so that the sanitizer sees a use after release.
  static constexpr std::size_t most_spare_bytes = 0;
#else
  static constexpr std::size_t most_spare_bytes = 1U << 20U;
#endif

  [[nodiscard]] static constexpr std::size_t class_of(std::size_t size) { return (size + step / 2 - 1) / step; }

  [[nodiscard]] bool is_full() const { return spare_bytes_ + largest > most_spare_bytes; }

  // Frees every spare block, so that sizes that are no longer requested cannot fill the cache.
  [[gnu::noinline]] void free_spares() {
    for (Spare*& first : spare_) {
      while (first != nullptr) std::free(std::exchange(first, first->next));
    }
    spare_bytes_ = 0;
  }

  std::array<Spare*, largest / step + 1> spare_{};
  std::size_t spare_bytes_ = 0;
};

}  // namespace leveret
