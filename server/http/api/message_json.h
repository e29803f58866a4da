#pragma once

#include <boost/json/object.hpp>

#include "server/broker/message.h"
#include "server/definitions/json_entry.h"
#include "server/queues/backlog.h"

namespace leveret::http {

// How a payload is shown.
struct PayloadForm {
  bool always_base64 = false;  // Otherwise only if it is not UTF-8.
  std::uint64_t most_bytes = std::numeric_limits<std::uint64_t>::max();
};

[[nodiscard]] boost::json::object message_json(const Message& message, const PayloadForm& form);
// The encoded properties that a JSON object describes. Throws InvalidDefinitions, naming the field.
[[nodiscard]] protocol::Buffer read_properties(JsonEntry properties);

[[nodiscard]] std::string id_text(const MessageId& id);
// Throws a Failure unless id_text() could have given it.
[[nodiscard]] MessageId read_message_id(const std::string& text);

}  // namespace leveret::http
