#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "protocol/error.h"
#include "protocol/field_writer.h"

// Virtual hosts, exchanges and queues as they are declared, and RabbitMQ's rules for when a redeclaration is the same.
namespace leveret {

struct HostDefinition {
  std::string name;
  std::string default_queue_type = "classic";
  std::string description;
  std::vector<std::string> tags;

  bool operator==(const HostDefinition&) const = default;
};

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
  bool exclusive = false;
  std::string type = "classic";
  // Only a front end's own exclusive queue has these two, which are not stored. The second has a cache's snapshot wait
  // while the queue is long, and so needs a consumer from the start.
  bool ignores_policies = false;
  bool paces_snapshots = false;

  [[nodiscard]] bool is_quorum() const { return type == "quorum"; }
  [[nodiscard]] bool is_stream() const { return type == "stream"; }
  // Takes the type from `x-queue-type`, or else the virtual host's default if such a queue can have it.
  void choose_type(std::string_view default_type);
};

[[nodiscard]] inline bool is_queue_type(std::string_view type) {
  return type == "classic" || type == "quorum" || type == "stream";
}

// `subject` is how errors name the exchange or queue.
[[nodiscard]] protocol::MaybeError check_equivalent(const ExchangeDefinition& received,
                                                    const ExchangeDefinition& current, std::string_view subject);
[[nodiscard]] protocol::MaybeError check_equivalent(const QueueDefinition& received, const QueueDefinition& current,
                                                    std::string_view subject);

[[nodiscard]] protocol::ProtocolError wrong_argument_type(std::string_view name, protocol::FieldType type,
                                                          std::string_view subject);

// Returns the name that RabbitMQ's errors give a field's type.
[[nodiscard]] std::string_view type_name(protocol::FieldType type);

}  // namespace leveret
