#pragma once

#include <string>
#include <string_view>

#include "protocol/error.h"
#include "protocol/field_writer.h"

// Exchanges and queues as clients declare them, and RabbitMQ's rules for when a redeclaration is the same.
namespace leveret {

struct ExchangeDefinition {
  std::string name;
  std::string type;
  bool durable = false;
  bool auto_delete = false;
  bool internal = false;
  protocol::Table arguments;
};

struct QueueDefinition {
  std::string name;
  bool durable = false;
  bool auto_delete = false;
  protocol::Table arguments;
};

// `subject` is how errors name the exchange or queue.
[[nodiscard]] protocol::MaybeError check_equivalent(const ExchangeDefinition& received,
                                                    const ExchangeDefinition& current, std::string_view subject);
[[nodiscard]] protocol::MaybeError check_equivalent(const QueueDefinition& received, const QueueDefinition& current,
                                                    std::string_view subject);

[[nodiscard]] protocol::ProtocolError wrong_argument_type(std::string_view name, protocol::FieldType type,
                                                          std::string_view subject);

// The name that RabbitMQ's errors give a field's type.
[[nodiscard]] std::string_view type_name(protocol::FieldType type);

}  // namespace leveret
