#pragma once

#include <cstdint>

namespace leveret {

// How much some lists, maps and logs contain together. A message counts once for each that has it.
struct Usage {
  std::uint64_t messages = 0;
  std::uint64_t body_bytes = 0;
};

// One container's part of a Usage. Its owner must be emptied, not just destroyed, for the total to go down.
class UsageShare {
 public:
  explicit UsageShare(Usage* total = nullptr) : total_(total) {}

  void set(std::uint64_t messages, std::uint64_t body_bytes) {
    if (total_ == nullptr) return;
    total_->messages += messages - own_.messages;
    total_->body_bytes += body_bytes - own_.body_bytes;
    own_ = {messages, body_bytes};
  }

 private:
  Usage* total_;
  Usage own_;
};

}  // namespace leveret
