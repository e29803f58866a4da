#pragma once

#include <cstdint>
#include <fmt/core.h>
#include <stdexcept>
#include <string_view>

namespace leveret::perf {

// Some of what the broker took did not come back.
struct Loss : std::runtime_error {
  Loss(std::string_view what, std::uint64_t lost, std::uint64_t total)
      : runtime_error(fmt::format("{} of {} {} were lost", lost, total, what)) {}
};

}  // namespace leveret::perf
