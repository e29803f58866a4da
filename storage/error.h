#pragma once

#include <stdexcept>
#include <string>

namespace leveret::storage {

// The disk failed, or its data cannot be used. The text is one line for the operator.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// An error that `leveret --repair` can get past. Its text suggests the repair.
class Damage : public Error {
 public:
  explicit Damage(const std::string& cause)
      : Error(cause + "; leveret --repair saves what can be read"), cause_size_(cause.size()) {}

  [[nodiscard]] std::string cause() const { return {what(), cause_size_}; }

 private:
  std::size_t cause_size_;
};

}  // namespace leveret::storage
