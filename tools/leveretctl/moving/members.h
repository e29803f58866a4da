#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "tools/leveretctl/output.h"

namespace leveret::ctl {

// Reading JSON that another broker, or another release of it, may have left parts out of.

// Returns null if `value` is no object, or lacks the member.
[[nodiscard]] inline const json::value& member(const json::value& value, std::string_view name) {
  static const json::value absent;
  const json::value* found = value.is_object() ? value.get_object().if_contains(name) : nullptr;
  return found != nullptr ? *found : absent;
}

[[nodiscard]] inline std::string text_member(const json::value& value, std::string_view name) {
  return plain_text(member(value, name));
}

// Returns nullopt unless it is a whole number, 0 or more.
[[nodiscard]] inline std::optional<std::uint64_t> count_member(const json::value& value, std::string_view name) {
  json::error_code error;
  const auto count = member(value, name).to_number<std::uint64_t>(error);
  return error ? std::nullopt : std::optional(count);
}

// Returns none if `value` is no array.
[[nodiscard]] inline std::span<const json::value> items_of(const json::value& value) {
  if (!value.is_array()) return {};
  return {value.get_array().data(), value.get_array().size()};
}

}  // namespace leveret::ctl
