#include <cstddef>

#include "tests/fuzz/targets.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer chooses the name.
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  leveret::fuzz::LEVERET_FUZZ_TARGET({data, size});
  return 0;
}
