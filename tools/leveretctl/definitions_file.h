#pragma once

#include <fmt/format.h>
#include <stdexcept>
#include <string>

#include "common/text_file.h"
#include "tools/leveretctl/output.h"

namespace leveret::ctl {

// The path "-" is standard input.
[[nodiscard]] inline std::string read_definitions_text(const std::string& path) {
  constexpr std::size_t most_mebibytes = 64;
  return read_text_file(path == "-" ? "/dev/stdin" : path, most_mebibytes);
}

[[nodiscard]] inline json::object read_definitions(const std::string& path) {
  json::error_code error;
  json::value document = json::parse(read_definitions_text(path), error);
  if (error) throw std::runtime_error(fmt::format("{}: not valid JSON: {}", path, error.message()));
  if (!document.is_object()) throw std::runtime_error(path + ": expected a JSON object of definitions");
  return std::move(document.get_object());
}

}  // namespace leveret::ctl
