#pragma once

#include <cstdint>
#include <string_view>

namespace leveret::storage {

// Returns the CRC-32C of some bytes whose own is `checksum`, followed by `bytes`, which must be under 2 GiB.
[[nodiscard]] std::uint32_t extend_crc32c(std::uint32_t checksum, std::string_view bytes);

}  // namespace leveret::storage
