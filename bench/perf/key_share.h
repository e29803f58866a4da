#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "bench/perf/key_names.h"
#include "bench/perf/workload.h"

namespace leveret::perf {

// The keys that one publisher goes round: every one whose index is its own, modulo the number of publishers.
class KeyShare {
 public:
  KeyShare(const Workload& workload, const KeyNames& names, std::size_t publisher)
      : first_(publisher % workload.keys), step_(workload.publishers), width_(names.digits(0).size()) {
    for (std::size_t key = first_; key < workload.keys; key += step_, ++size_) digits_ += names.digits(key);
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t key_of(std::uint64_t sequence) const { return first_ + sequence % size_ * step_; }

  // Returns the digits of the next message's key.
  [[nodiscard]] std::string_view advance() {
    const std::string_view digits(&digits_[next_ * width_], width_);
    if (++next_ == size_) next_ = 0;
    return digits;
  }

 private:
  std::size_t first_;
  std::size_t step_;
  std::size_t width_;
  std::size_t size_ = 0;
  std::string digits_;  // Of each of its keys.
  std::size_t next_ = 0;
};

}  // namespace leveret::perf
