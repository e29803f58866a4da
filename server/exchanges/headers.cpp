#include "server/exchanges/headers.h"

#include <algorithm>
#include <span>

#include "server/topology/definitions.h"

namespace leveret {
namespace {

using protocol::Field;

// A condition without a value asks only that the header is present.
bool satisfies(std::span<const Field> sorted_headers, const Field& condition) {
  const auto header = std::ranges::lower_bound(sorted_headers, condition.name, {}, &Field::name);
  if (header == sorted_headers.end() || header->name != condition.name) return false;
  return condition.value.type == protocol::FieldType::none || equivalent(header->value, condition.value);
}

bool matches(std::span<const Field> sorted_headers, protocol::TableView arguments) {
  const std::string_view rule = arguments["x-match"].as_text().value_or("all");
  const bool any = rule.starts_with("any");
  const bool with_x = rule.ends_with("-with-x");
  for (const Field& condition : arguments) {
    const bool ignored = with_x ? condition.name == "x-match" : condition.name.starts_with("x-");
    if (!ignored && satisfies(sorted_headers, condition) == any) return any;
  }
  return !any;
}

}  // namespace

void HeadersExchange::route(std::string_view, const Message& message, Matches& out) const {
  sorted_headers_.clear();
  for (const Field& header : protocol::Properties::of(message.properties()).headers())
    sorted_headers_.push_back(header);
  std::ranges::sort(sorted_headers_, {}, &Field::name);
  for (const Binding* binding : bindings_) {
    if (matches(sorted_headers_, binding->arguments.view())) out.push_back(binding);
  }
}

protocol::MaybeError HeadersExchange::check_binding(std::string_view, protocol::TableView arguments) const {
  const auto value = arguments.find("x-match");
  if (!value) return std::nullopt;
  const auto rule = value->as_text();
  if (!rule) {
    return refuse(protocol::ReplyCode::precondition_failed, "Invalid x-match field type {}; expected longstr",
                  type_name(value->type));
  }
  if (rule == "all" || rule == "any" || rule == "all-with-x" || rule == "any-with-x") return std::nullopt;
  return refuse(protocol::ReplyCode::precondition_failed,
                "Invalid x-match field value <<\"{}\">>; expected all, any, all-with-x, or any-with-x", *rule);
}

}  // namespace leveret
