#pragma once

#include <cassert>
#include <cstddef>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "protocol/wire.h"

namespace leveret::protocol {

// Bytes appended at the back and consumed from the front. Unlike a std::string it grows without zeroing.
// Any append invalidates views and pointers, but not offsets from the front.
class Buffer {
 public:
  Buffer() = default;
  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    Buffer(std::move(other)).swap(*this);
    return *this;
  }
  ~Buffer() { std::free(storage_); }

  [[nodiscard]] std::string_view view() const { return {begin_, size()}; }
  [[nodiscard]] std::size_t size() const { return static_cast<std::size_t>(end_ - begin_); }
  [[nodiscard]] bool empty() const { return begin_ == end_; }
  [[nodiscard]] std::size_t capacity() const { return static_cast<std::size_t>(limit_ - storage_); }

  // The caller fills all `count` new bytes.
  [[nodiscard]] Writer extend(std::size_t count) {
    if (room() <= count) make_room(count);
    return Writer(std::exchange(end_, end_ + count));
  }
  void append(std::string_view bytes) {
    if (!bytes.empty()) extend(bytes.size()).bytes(bytes);
  }
  [[nodiscard]] Writer overwrite(std::size_t offset) { return Writer(begin_ + offset); }

  void consume(std::size_t count) {
    assert(count <= size());
    begin_ += count;
    if (empty()) clear();
  }
  void truncate(std::size_t kept) {
    assert(kept <= size());
    end_ = begin_ + kept;
  }
  void clear() { begin_ = end_ = storage_; }

 private:
  [[nodiscard]] std::size_t room() const { return static_cast<std::size_t>(limit_ - end_); }
  void make_room(std::size_t count);
  void swap(Buffer& other) noexcept {
    std::swap(storage_, other.storage_);
    std::swap(begin_, other.begin_);
    std::swap(end_, other.end_);
    std::swap(limit_, other.limit_);
  }

  char* storage_ = nullptr;
  char* begin_ = nullptr;
  char* end_ = nullptr;
  char* limit_ = nullptr;
};

}  // namespace leveret::protocol
