#pragma once

#include <stdexcept>

namespace leveret::storage {

// The disk failed, or what it holds cannot be used. The text is one line for the operator.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace leveret::storage
