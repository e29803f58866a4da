#pragma once

#include <cstddef>
#include <string>

namespace leveret {

// A file that a person wrote, without any byte order mark. Throws std::runtime_error, naming the file and the cause.
[[nodiscard]] std::string read_text_file(const std::string& path, std::size_t most_mebibytes);

}  // namespace leveret
