#pragma once

#include <cstdint>
#include <fmt/core.h>
#include <string>
#include <string_view>

#include "protocol/field_table.h"

// Each call writes one line to standard error. Control characters and bytes that are not UTF-8 are escaped, so a
// client's text cannot forge a line or steer a terminal.
namespace leveret::log {

enum class Level : std::uint8_t { debug, info, warning, peer_warning, error };
enum class Format : std::uint8_t { text, json };

// Who did something.
struct Actor {
  std::string user;
  std::string address;  // Empty unless the actor is a client.
  bool uses_api = false;
};

// Lines below `least` are not written. Requires that no other thread is running.
void configure(Format format, Level least);
[[nodiscard]] bool is_enabled(Level level);

// Writes a line of the audit log. `actor` is null for what the broker does by itself.
void audit(Level level, std::string_view event, const Actor* actor, protocol::TableView details);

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
