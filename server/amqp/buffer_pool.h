#pragma once

#include <utility>
#include <vector>

#include "protocol/buffer.h"

namespace leveret {

// Lends buffers to connections while they have output, so that an idle one owns none and a busy one does not grow a
// new one for each write.
class BufferPool {
 public:
  [[nodiscard]] protocol::Buffer take() {
    if (spare_.empty()) return {};
    protocol::Buffer buffer = std::move(spare_.back());
    spare_.pop_back();
    spare_bytes_ -= buffer.capacity();
    return buffer;
  }

  void give_back(protocol::Buffer buffer) {
    if (buffer.capacity() == 0 || spare_bytes_ + buffer.capacity() > most_spare_bytes) return;
    buffer.clear();
    spare_bytes_ += buffer.capacity();
    spare_.push_back(std::move(buffer));
  }

 private:
  static constexpr std::size_t most_spare_bytes = 8U << 20U;

  std::vector<protocol::Buffer> spare_;
  std::size_t spare_bytes_ = 0;
};

}  // namespace leveret
