#include "server/broker/argument_reader.h"

#include <fmt/core.h>

#include "server/broker/definitions.h"

namespace leveret {

std::optional<std::int64_t> ArgumentReader::integer(std::string_view name) {
  const auto value = arguments_.find(full(name));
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
  const auto value = arguments_.find(full(name));
  if (!value) return std::nullopt;
  if (!value->as_boolean()) reject(name, fmt::format("{{unacceptable_type,{}}}", type_name(value->type)));
  return value->as_boolean();
}

std::optional<std::string> ArgumentReader::name(std::string_view name) {
  const auto value = arguments_.find(full(name));
  if (!value) return std::nullopt;
  const auto text = value->as_text();
  if (text && text->size() <= protocol::max_short_string) return std::string(*text);
  if (text) reject(name, "longer than 255 bytes");
  if (!error_) error_ = wrong_argument_type(full(name), value->type, subject_);
  return std::nullopt;
}

void ArgumentReader::reject(std::string_view name, std::string_view cause) {
  if (error_) return;
  error_ = refuse(protocol::ReplyCode::precondition_failed, "invalid arg '{}' for {}: {}", full(name), subject_, cause);
}

}  // namespace leveret
