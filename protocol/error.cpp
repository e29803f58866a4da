#include "protocol/error.h"

#include "protocol/wire.h"

namespace leveret::protocol {

std::string_view name_of(ReplyCode code) {
  switch (code) {
    case ReplyCode::success: return "OK";
    case ReplyCode::no_route: return "NO_ROUTE";
    case ReplyCode::connection_forced: return "CONNECTION_FORCED";
    case ReplyCode::access_refused: return "ACCESS_REFUSED";
    case ReplyCode::not_found: return "NOT_FOUND";
    case ReplyCode::resource_locked: return "RESOURCE_LOCKED";
    case ReplyCode::precondition_failed: return "PRECONDITION_FAILED";
    case ReplyCode::frame_error: return "FRAME_ERROR";
    case ReplyCode::syntax_error: return "SYNTAX_ERROR";
    case ReplyCode::command_invalid: return "COMMAND_INVALID";
    case ReplyCode::channel_error: return "CHANNEL_ERROR";
    case ReplyCode::unexpected_frame: return "UNEXPECTED_FRAME";
    case ReplyCode::resource_error: return "RESOURCE_ERROR";
    case ReplyCode::not_allowed: return "NOT_ALLOWED";
    case ReplyCode::not_implemented: return "NOT_IMPLEMENTED";
  }
  return "UNKNOWN";
}

std::string_view ProtocolError::short_text() const {
  if (text.size() <= max_short_string) return text;
  const auto continues_character = [](char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U; };
  std::size_t size = max_short_string;
  while (size > 0 && continues_character(text[size])) --size;
  return std::string_view(text).substr(0, size);
}

ProtocolError make_error(ReplyCode code, fmt::string_view why, fmt::format_args args) {
  return {code, fmt::format("{} - {}", name_of(code), fmt::vformat(why, args))};
}

}  // namespace leveret::protocol
