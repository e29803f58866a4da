#pragma once

#include <cstdint>
#include <fmt/core.h>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace leveret::protocol {

enum class ReplyCode : std::uint16_t {
  success = 200,
  no_route = 312,
  connection_forced = 320,
  access_refused = 403,
  not_found = 404,
  resource_locked = 405,
  precondition_failed = 406,
  frame_error = 501,
  syntax_error = 502,
  command_invalid = 503,
  channel_error = 504,
  unexpected_frame = 505,
  resource_error = 506,
  not_allowed = 530,
  not_implemented = 540,
};

[[nodiscard]] std::string_view name_of(ReplyCode code);

// A client's mistake, as it will be told in channel.close or connection.close.
struct ProtocolError {
  ReplyCode code;
  std::string text;

  [[nodiscard]] bool closes_connection() const {
    return code < ReplyCode::access_refused || code > ReplyCode::precondition_failed;
  }
  // Returns the text without the name of its code.
  [[nodiscard]] std::string_view cause() const { return std::string_view(text).substr(text.find(" - ") + 3); }
  // Returns as much of the text as fits a short string, never ending inside a UTF-8 character.
  [[nodiscard]] std::string_view short_text() const;
};

using MaybeError = std::optional<ProtocolError>;

[[nodiscard, gnu::cold]] ProtocolError make_error(ReplyCode code, fmt::string_view why, fmt::format_args args);

template <typename... Args>
[[nodiscard]] ProtocolError refuse(ReplyCode code, fmt::format_string<Args...> why, Args&&... args) {
  return make_error(code, why, fmt::make_format_args(args...));
}

}  // namespace leveret::protocol
