#pragma once

#include <vector>

namespace leveret {

// Lends buffers to connections while they have output, so that an idle connection owns none and a busy connection does
// not allocate for each write. The last buffer given back is lent first, as it is likeliest to be in the CPU's cache.
template <typename Buffer, std::size_t most_spare_capacity>
class BufferPool {
 public:
  [[nodiscard]] Buffer take() {
    if (spare_.empty()) return {};
    Buffer buffer = std::move(spare_.back());
    spare_.pop_back();
    spare_capacity_ -= buffer.capacity();
    return buffer;
  }

  void give_back(Buffer buffer) {
    if (buffer.capacity() == 0 || spare_capacity_ + buffer.capacity() > most_spare_capacity) return;
    buffer.clear();
    spare_capacity_ += buffer.capacity();
    spare_.push_back(std::move(buffer));
  }

 private:
  std::vector<Buffer> spare_;
  std::size_t spare_capacity_ = 0;
};

}  // namespace leveret
