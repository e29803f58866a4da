#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "common/numbers.h"
#include "protocol/error.h"
#include "server/message/message.h"

namespace leveret::last_value {

// Reads a body that is a decimal 64-bit integer. It may have a plus sign, and white space around it.
[[nodiscard]] inline std::optional<std::int64_t> integer_in(const Message& message) {
  constexpr std::size_t most_bytes = 64;
  constexpr std::string_view white_space = " \t\r\n";
  if (message.body_size() > most_bytes) return std::nullopt;
  std::string_view text = message.body();
  text = text.substr(0, text.find_last_not_of(white_space) + 1);
  text.remove_prefix(std::min(text.find_first_not_of(white_space), text.size()));
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  return parse_number<std::int64_t>(text);
}

// `value` is null if the key is absent, and then counts as zero.
[[nodiscard]] inline protocol::MaybeError add(const Message* value, const Message& increment, std::string& sum) {
  constexpr auto code = protocol::ReplyCode::precondition_failed;
  const auto step = integer_in(increment);
  if (!step) return refuse(code, "invalid increment: its body is not a decimal 64-bit integer");
  const auto start = value != nullptr ? integer_in(*value) : 0;
  if (!start) return refuse(code, "invalid increment: the key's value is not a decimal 64-bit integer");
  std::int64_t result = 0;
  if (__builtin_add_overflow(*start, *step, &result))
    return refuse(code, "invalid increment: adding {} to {} overflows 64 bits", *step, *start);
  sum = std::to_string(result);
  return std::nullopt;
}

}  // namespace leveret::last_value
