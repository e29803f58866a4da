#pragma once

#include <boost/json/object.hpp>

#include "server/definitions/json_entry.h"
#include "server/http/call.h"
#include "server/message/message.h"
#include "server/paging/backlog.h"

namespace leveret::http {

// How a payload is shown.
struct PayloadForm {
  bool always_base64 = false;  // If false, base64 is used only for a payload that is not UTF-8.
  std::uint64_t most_bytes = std::numeric_limits<std::uint64_t>::max();
  bool is_raw = false;  // If set, whatever JSON cannot give back byte for byte is added in base64.
};

[[nodiscard]] inline PayloadForm payload_form_in_query(const Call& call) {
  return {call.target.query("encoding") == "base64", call.target.number("truncate", PayloadForm().most_bytes),
          call.target.flag("raw")};
}

// Adds `bytes` in base64, if they are not UTF-8.
void add_unless_text(boost::json::object& object, std::string_view name, std::string_view bytes);

// Adds "payload" and "payload_encoding". `is_cut` says that the payload is only the start of a body.
void add_payload(boost::json::object& object, std::string_view payload, bool always_base64 = false,
                 bool is_cut = false);

[[nodiscard]] boost::json::object message_json(const Message& message, const PayloadForm& form);
// Like message_json(), for a call that can pause: a large payload is read in slices and encoded on the helper thread.
// `more` is added to the object, which is then passed to `write` on either thread.
[[nodiscard]] Task write_message(Call& call, MessagePtr message, PayloadForm form, json::object more,
                                 std::function<void(json::object)> write);
// Writes the message as the next item of the answer.
[[nodiscard]] Task write_item(Call& call, MessagePtr message, const PayloadForm& form, json::object more);
// Returns the encoded properties that a JSON object describes. Throws InvalidDefinitions, naming the field.
[[nodiscard]] protocol::Buffer read_properties(JsonEntry properties);
// The same for the field "raw_properties", which has them in base64 as they are on the wire.
[[nodiscard]] protocol::Buffer read_raw_properties(JsonEntry& fields);

[[nodiscard]] std::string id_text(const MessageId& id);
// Returns what a peek adds to a message. The path names the queue or the exchange that holds it.
[[nodiscard]] json::object peeked_json(const Call& call, const PeekedMessage& peeked);
// Returns the request's "ids". Throws a Failure if there are too many, or one is malformed.
[[nodiscard]] std::vector<MessageId> ids_in_body(Call& call);

}  // namespace leveret::http
