#include "server/topology/argument_reader.h"

#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>
#include <cmath>
#include <fmt/core.h>
#include <fmt/format.h>

#include "common/numbers.h"
#include "server/topology/definitions.h"

namespace leveret {

std::optional<std::int64_t> loose_integer(const protocol::FieldValue& value) {
  if (const auto text = value.as_text()) return parse_number<std::int64_t>(*text);
  if (const auto number = value.as_integer()) return number;
  const auto real = value.as_real();
  if (!real || *real != std::trunc(*real) || std::abs(*real) > 0x1p53) return std::nullopt;
  return static_cast<std::int64_t>(*real);
}

std::optional<bool> loose_boolean(const protocol::FieldValue& value) {
  const std::string_view text = value.as_text().value_or("");
  if (boost::iequals(text, "true")) return true;
  return boost::iequals(text, "false") ? false : value.as_boolean();
}

std::optional<double> loose_real(const protocol::FieldValue& value) {
  std::optional<double> number = value.as_decimal() ? value.as_decimal() : value.as_real();
  if (const auto whole = value.as_integer()) number = static_cast<double>(*whole);
  if (const auto text = value.as_text()) number = parse_number<double>(*text);
  return number && std::isfinite(*number) ? number : std::nullopt;
}

std::optional<std::int64_t> ArgumentReader::integer(std::string_view name) {
  const auto value = find(name);
  if (!value) return std::nullopt;
  const auto number = value->as_integer();
  if (!number) reject(name, fmt::format(R"("expected integer, got {}")", type_name(value->type)));
  return number;
}

std::optional<std::int64_t> ArgumentReader::count(std::string_view name, bool may_be_zero) {
  const auto number = integer(name);
  if (!number || *number >= (may_be_zero ? 0 : 1)) return number;
  reject(name, fmt::format("{{value_{},{}}}", *number < 0 ? "negative" : "zero", *number));
  return std::nullopt;
}

std::optional<bool> ArgumentReader::flag(std::string_view name) {
  const auto value = find(name);
  if (!value) return std::nullopt;
  if (!value->as_boolean()) reject(name, fmt::format("{{unacceptable_type,{}}}", type_name(value->type)));
  return value->as_boolean();
}

std::optional<std::string> ArgumentReader::name(std::string_view name) {
  const auto value = find(name);
  if (!value) return std::nullopt;
  const auto text = value->as_text();
  if (text && text->size() <= protocol::max_short_string) return std::string(*text);
  if (text) reject(name, "longer than 255 bytes");
  if (!error_) error_ = wrong_argument_type(full(name), value->type, subject_);
  return std::nullopt;
}

std::optional<std::int64_t> ArgumentReader::loose_positive(std::string_view name) {
  const auto value = find(name);
  if (!value) return std::nullopt;
  if (const auto number = loose_integer(*value); number > 0) return number;
  reject(name, "expected a whole number above 0");
  return std::nullopt;
}

std::optional<std::int64_t> ArgumentReader::loose_whole(std::string_view name, std::int64_t least,
                                                        std::optional<std::int64_t> most) {
  const auto value = find(name);
  if (!value) return std::nullopt;
  if (const auto number = loose_integer(*value); number >= least && (!most || number <= most)) return number;
  reject(name, most ? fmt::format("expected a whole number from {} to {}", least, *most)
                    : fmt::format("expected a whole number, {} or more", least));
  return std::nullopt;
}

bool ArgumentReader::loose_flag(std::string_view name) {
  const auto value = find(name);
  const auto flag = value ? loose_boolean(*value) : false;
  if (!flag) reject(name, "expected true or false");
  return flag.value_or(false);
}

std::optional<double> ArgumentReader::loose_between(std::string_view name, double least, double most) {
  const auto value = find(name);
  if (!value) return std::nullopt;
  if (const auto number = loose_real(*value); number >= least && number <= most) return number;
  reject(name, fmt::format("expected a number from {} to {}", least, most));
  return std::nullopt;
}

std::size_t ArgumentReader::choice(std::string_view name, std::initializer_list<std::string_view> choices) {
  const auto value = find(name);
  if (!value) return 0;
  const auto* found = std::ranges::find(choices, value->as_text().value_or(""));
  if (found != choices.end()) return static_cast<std::size_t>(found - choices.begin());
  reject(name, fmt::format("expected one of {}", fmt::join(choices, ", ")));
  return 0;
}

void ArgumentReader::allow_only(std::initializer_list<std::string_view> names) {
  for (const protocol::Field& field : arguments_) {
    if (!field.name.starts_with(prefix_)) continue;
    const std::string_view name = field.name.substr(prefix_.size());
    if (std::ranges::count(names, name) == 0)
      reject(name, fmt::format("expected {}{}", prefix_, fmt::join(names, ", -")));
  }
}

void ArgumentReader::reject(std::string_view name, std::string_view cause) {
  if (error_) return;
  error_ = refuse(protocol::ReplyCode::precondition_failed, "invalid arg '{}' for {}: {}", full(name), subject_, cause);
}

}  // namespace leveret
