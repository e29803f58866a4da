#include "server/topology/definitions.h"

#include <array>

#include "server/topology/argument_reader.h"

namespace leveret {
namespace {

using protocol::FieldType;
using protocol::FieldValue;
using protocol::MaybeError;

// A redeclaration must match in these arguments, and in those that check_equivalent() compares separately.
constexpr std::array compared_queue_arguments{
    "x-expires",
    "x-message-ttl",
    "x-dead-letter-exchange",
    "x-dead-letter-routing-key",
    "x-max-length",
    "x-max-length-bytes",
    "x-max-priority",
    "x-overflow",
    "x-single-active-consumer",
};
constexpr std::array compared_stream_arguments{"x-max-length-bytes", "x-max-age", "x-stream-max-segment-size-bytes",
                                               "x-initial-cluster-size", "x-queue-leader-locator"};

std::string show(const FieldValue& value) {
  if (const auto integer = value.as_integer()) return fmt::format("'{}'", *integer);
  if (const auto real = value.as_real()) return fmt::format("'{}'", *real);
  if (const auto decimal = value.as_decimal()) return fmt::format("'{}'", *decimal);
  if (const auto boolean = value.as_boolean()) return fmt::format("'{}'", *boolean);
  return fmt::format("'{}'", value.as_text().value_or("..."));
}

std::string show_with_type(const std::optional<FieldValue>& value) {
  return value ? fmt::format("the value {} of type '{}'", show(*value), type_name(value->type)) : "none";
}

// Compares two declarations, and keeps the first difference.
class Comparison {
 public:
  explicit Comparison(std::string_view subject) : subject_(subject) {}

  template <typename T>
  void property(std::string_view name, const T& received, const T& current) {
    if (received != current) differ(name, fmt::format("'{}'", received), fmt::format("'{}'", current));
  }

  void argument(std::string_view name, const protocol::Table& received_table, const protocol::Table& current_table) {
    const auto received = received_table.view().find(name);
    const auto current = current_table.view().find(name);
    if (received && current && equivalent(*received, *current)) return;
    if (received && current && (received->type == current->type || show(*received) != show(*current))) {
      differ(name, show(*received), show(*current));
    } else if (received || current) {
      differ(name, show_with_type(received), show_with_type(current));
    }
  }

  [[nodiscard]] MaybeError result() const { return difference_; }

 private:
  void differ(std::string_view name, const std::string& received, const std::string& current) {
    if (difference_) return;
    difference_ =
        refuse(protocol::ReplyCode::precondition_failed, "inequivalent arg '{}' for {}: received {} but current is {}",
               name, subject_, received, current);
  }

  std::string_view subject_;
  MaybeError difference_;
};

}  // namespace

// Some releases of RabbitMQ wrote "undefined" where no type was given, and RabbitMQ still treats that as no type.
void QueueDefinition::choose_type(std::string_view default_type) {
  const bool may_take_default = durable && !exclusive && !auto_delete && !name.starts_with("amq.");
  type = arguments.view()["x-queue-type"].as_text().value_or("undefined");
  if (type == "undefined") type = may_take_default ? default_type : "classic";
}

MaybeError check_equivalent(const ExchangeDefinition& received, const ExchangeDefinition& current,
                            std::string_view subject) {
  Comparison compare(subject);
  compare.property("type", received.type, current.type);
  compare.property("durable", received.durable, current.durable);
  compare.property("auto_delete", received.auto_delete, current.auto_delete);
  compare.property("internal", received.internal, current.internal);
  compare.argument("alternate-exchange", received.arguments, current.arguments);
  return compare.result();
}

MaybeError check_equivalent(const QueueDefinition& received, const QueueDefinition& current, std::string_view subject) {
  Comparison compare(subject);
  compare.property("durable", received.durable, current.durable);
  compare.property("auto_delete", received.auto_delete, current.auto_delete);
  if (current.is_stream()) {
    compare.property("x-queue-type", received.type, current.type);
    for (const char* name : compared_stream_arguments) compare.argument(name, received.arguments, current.arguments);
    return compare.result();
  }
  for (const char* name : compared_queue_arguments) compare.argument(name, received.arguments, current.arguments);
  compare.property("x-queue-type", received.type, current.type);
  for (const char* name : {"x-conflate", "x-whole-values", "x-message-deduplication"}) {
    const auto is_on = [name](const QueueDefinition& queue) {
      return loose_boolean(queue.arguments.view()[name]) == true;
    };
    compare.property(name, is_on(received), is_on(current));
  }
  for (const auto& [name, otherwise] : {std::pair{"x-queue-order", "fifo"}, {"x-delayed-retry-type", "disabled"}}) {
    compare.property(name, received.arguments.view()[name].as_text().value_or(otherwise),
                     current.arguments.view()[name].as_text().value_or(otherwise));
  }
  for (const char* name :
       {"x-delayed-retry-min", "x-delayed-retry-max", "x-delayed-retry-multiplier", "x-delayed-retry-jitter"}) {
    if (loose_real(received.arguments.view()[name]) != loose_real(current.arguments.view()[name]))
      compare.argument(name, received.arguments, current.arguments);
  }
  if (current.is_quorum()) {
    compare.argument("x-delivery-limit", received.arguments, current.arguments);
    compare.argument("x-dead-letter-strategy", received.arguments, current.arguments);
  }
  return compare.result();
}

protocol::ProtocolError wrong_argument_type(std::string_view name, FieldType type, std::string_view subject) {
  return refuse(protocol::ReplyCode::precondition_failed, "invalid type '{}' for arg '{}' in {}", type_name(type), name,
                subject);
}

std::string_view type_name(FieldType type) {
  switch (type) {
    case FieldType::boolean: return "bool";
    case FieldType::int8: return "byte";
    case FieldType::uint8: return "unsignedbyte";
    case FieldType::int16: return "short";
    case FieldType::uint16: return "unsignedshort";
    case FieldType::int32: return "signedint";
    case FieldType::uint32: return "unsignedint";
    case FieldType::int64:
    case FieldType::int64_by_specification: return "long";
    case FieldType::float32: return "float";
    case FieldType::float64: return "double";
    case FieldType::decimal: return "decimal";
    case FieldType::timestamp: return "timestamp";
    case FieldType::text: return "longstr";
    case FieldType::bytes: return "binary";
    case FieldType::array: return "array";
    case FieldType::table: return "table";
    case FieldType::none: break;
  }
  return "void";
}

}  // namespace leveret
