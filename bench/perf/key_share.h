#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "bench/perf/payload.h"
#include "bench/perf/workload.h"

namespace leveret::perf {

// The keys that one publisher goes round: every one whose index is its own, modulo the number of publishers.
class KeyShare {
 public:
  KeyShare(const Workload& workload, std::size_t publisher) {
    for (std::size_t key = publisher % workload.keys; key < workload.keys; key += workload.publishers) {
      keys_.push_back(key);
      digits_ += routing_key(key).substr(key_prefix.size(), key_digits);
    }
  }

  [[nodiscard]] std::size_t size() const { return keys_.size(); }
  [[nodiscard]] std::size_t key_of(std::uint64_t sequence) const { return keys_[sequence % keys_.size()]; }

  // Returns the digits of the next message's key.
  [[nodiscard]] std::string_view advance() {
    const std::string_view digits(&digits_[next_ * key_digits], key_digits);
    if (++next_ == keys_.size()) next_ = 0;
    return digits;
  }

 private:
  std::vector<std::size_t> keys_;
  std::string digits_;  // Of each of those keys.
  std::size_t next_ = 0;
};

}  // namespace leveret::perf
