#pragma once

#include <cstdint>
#include <fmt/core.h>
#include <string>
#include <string_view>

// Each call writes one line to standard error. Control characters are escaped, so a client's text cannot forge a line.
namespace leveret::log {

enum class Level : std::uint8_t { info, warning, peer_warning, error };

[[nodiscard]] std::string escape(std::string_view text);
void write(Level level, fmt::string_view format, fmt::format_args args);

template <typename... Args>
void info(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::info, format, fmt::make_format_args(args...));
}

template <typename... Args>
void warning(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::warning, format, fmt::make_format_args(args...));
}

// Use this for any warning that a client can cause, because it is rate-limited.
template <typename... Args>
void peer_warning(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::peer_warning, format, fmt::make_format_args(args...));
}

template <typename... Args>
void error(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::error, format, fmt::make_format_args(args...));
}

}  // namespace leveret::log
