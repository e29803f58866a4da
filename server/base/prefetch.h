#pragma once

#include <cstddef>
#include <cstdint>

namespace leveret {

inline constexpr std::size_t cache_line_bytes = 64;
// How much of a message to prefetch when its size is not known.
inline constexpr std::size_t likely_message_bytes = 3 * cache_line_bytes;
// How many messages ahead to prefetch: about as many as are handled during one fetch from memory.
inline constexpr std::size_t prefetch_lead = 6;

// Asks the processor for memory that will soon be used. Any address is safe, null too.
inline void prefetch(const void* start, std::size_t count) {
  for (std::size_t offset = 0; offset < count; offset += cache_line_bytes) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie beyond the object, where a pointer must not be moved.
    __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(start) + offset));
  }
}

}  // namespace leveret
