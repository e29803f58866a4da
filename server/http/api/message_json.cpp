#include "server/http/api/message_json.h"

#include <sstream>

#include "common/base64.h"
#include "common/utf8.h"
#include "server/http/api/job_failure.h"
#include "server/http/failure.h"
#include "server/http/json_text.h"

namespace leveret::http {
namespace {

using protocol::Property;
using protocol::property_names;

boost::json::value property_json(Property property, std::string_view bytes) {
  switch (property) {
    case Property::headers: return to_json(protocol::TableView(bytes));
    case Property::delivery_mode:
    case Property::priority: return protocol::load_integer<std::uint8_t>(bytes.data());
    case Property::timestamp: return protocol::load_integer<std::uint64_t>(bytes.data());
    default: return boost::json::string(bytes);
  }
}

std::string property_bytes(Property property, JsonEntry& entry, std::string_view name) {
  if (property == Property::headers) return std::string(entry.table(name).view().bytes());
  if (property == Property::expiration && entry.find(name)->is_number()) return std::to_string(entry.integer(name, 0));
  if (property != Property::delivery_mode && property != Property::priority && property != Property::timestamp)
    return entry.name(name);
  const std::int64_t number = entry.integer(name, 0);
  std::string bytes(sizeof number, '\0');
  protocol::Writer(bytes.data()).integer(number);
  if (property == Property::timestamp) return bytes;
  if (!std::in_range<std::uint8_t>(number)) entry.fail(name, "expected a number from 0 to 255");
  return bytes.substr(bytes.size() - 1);
}

// Returns `bytes` without any last character that truncation has split, or nullopt if they are not UTF-8.
std::optional<std::string_view> as_whole_text(std::string_view bytes, bool is_cut) {
  const std::size_t valid = utf8_prefix_size(bytes);
  const bool is_text = valid == bytes.size() || (is_cut && is_incomplete_character(bytes.substr(valid)));
  return is_text ? std::optional(bytes.substr(0, valid)) : std::nullopt;
}

// Requires that `payload` is a part of the body that has already been read. Any thread may call this function.
boost::json::object json_with_payload(const Message& message, std::string_view payload, const PayloadForm& form) {
  const auto properties = protocol::Properties::of(message.properties());
  boost::json::object shown;
  for (std::size_t index = 0; index < property_names.size(); ++index) {
    const auto property = static_cast<Property>(index);
    if (properties.has(property)) shown[property_names.at(index)] = property_json(property, properties[property]);
  }

  boost::json::object object{{"exchange", message.exchange()},
                             {"routing_key", message.routing_key()},
                             {"properties", std::move(shown)},
                             {"payload_bytes", message.body_size()}};
  add_payload(object, payload, form.always_base64, payload.size() < message.body_size());
  if (!form.is_raw) return object;
  object["raw_properties"] = to_base64(message.properties());
  add_unless_text(object, "raw_exchange", message.exchange());
  add_unless_text(object, "raw_routing_key", message.routing_key());
  return object;
}

MessageId read_message_id(const std::string& text) {
  MessageId id;
  char dot = 0;
  std::istringstream(text) >> id.lane >> dot >> id.number >> dot >> id.slot;
  if (id_text(id) != text) throw bad_request("'{}' is not the id of a message", text);
  return id;
}

}  // namespace

void add_payload(boost::json::object& object, std::string_view payload, bool always_base64, bool is_cut) {
  const auto text = always_base64 ? std::nullopt : as_whole_text(payload, is_cut);
  object["payload"] = text ? std::string(*text) : to_base64(payload);
  object["payload_encoding"] = text ? "string" : "base64";
}

void add_unless_text(boost::json::object& object, std::string_view name, std::string_view bytes) {
  if (!is_utf8(bytes)) object[name] = to_base64(bytes);
}

boost::json::object message_json(const Message& message, const PayloadForm& form) {
  return json_with_payload(message, message.body_start(form.most_bytes), form);
}

Task write_message(Call& call, MessagePtr message, PayloadForm form, json::object more,
                   std::function<void(json::object)> write) {
  constexpr std::size_t step_bytes = 256U << 10U;
  const std::size_t size = std::min<std::uint64_t>(message->body_size(), form.most_bytes);
  for (std::size_t read = step_bytes; read < size; read += step_bytes) {
    std::ignore = message->body_start(read);
    if (call.is_turn_over()) co_await call.pause();
  }
  const std::function<void()> encode = [&, payload = message->body_start(size)] {
    json::object object = json_with_payload(*message, payload, form);
    object.insert(more.begin(), more.end());
    write(std::move(object));
  };
  co_await call.run_on_helper_if(size > step_bytes, encode);
}

Task write_item(Call& call, MessagePtr message, const PayloadForm& form, json::object more) {
  return write_message(call, std::move(message), form, std::move(more),
                       [&call](const json::object& object) { call.write_json(object); });
}

protocol::Buffer read_properties(JsonEntry properties) {
  std::array<std::string, property_names.size()> values;
  protocol::Properties read;
  for (std::size_t index = 0; index < property_names.size(); ++index) {
    const auto property = static_cast<Property>(index);
    if (properties.find(property_names.at(index)) != nullptr)
      read.set(property, values.at(index) = property_bytes(property, properties, property_names.at(index)));
  }
  protocol::Buffer encoded;
  read.write(encoded);
  return encoded;
}

protocol::Buffer read_raw_properties(JsonEntry& fields) {
  if (fields.find("properties") != nullptr) fields.fail("raw_properties", "give either this or properties");
  const std::string bytes = from_base64(fields.text("raw_properties")).value_or("");
  protocol::Reader reader(bytes);
  const protocol::Properties read = protocol::Properties::read(reader);
  if (!reader.ok()) fields.fail("raw_properties", "not the base64 of AMQP properties");
  protocol::Buffer encoded;
  read.write(encoded);
  return encoded;
}

std::string id_text(const MessageId& id) { return fmt::format("{}.{}.{}", id.lane, id.number, id.slot); }

json::object peeked_json(const Call& call, const PeekedMessage& peeked) {
  json::object object{
      {"id", id_text(peeked.id)}, {"attempts", peeked.attempts}, {"expires_at", to_json(peeked.deadline)}};
  if (peeked.due != never) object["due_at"] = to_json(peeked.due);
  const VirtualHost* host = call.target.has("queue") ? call.broker().find_host(call.target["vhost"]) : nullptr;
  Queue* holder = host != nullptr ? host->find_queue(call.target["queue"]) : nullptr;
  if (const auto failure = holder != nullptr ? JobFailure::of(peeked, *holder) : std::nullopt) {
    object["failure"] = {
        {"origin", text_or_null(failure->origin)}, {"reason", failure->reason}, {"attempts", failure->attempts}};
  }
  return object;
}

std::vector<MessageId> ids_in_body(Call& call) {
  constexpr std::size_t most_ids = 1000;
  const std::vector<std::string> texts = call.fields().words("ids");
  if (texts.size() > most_ids) throw bad_request("ids: more than the limit of {}", most_ids);
  std::vector<MessageId> ids(texts.size());
  std::ranges::transform(texts, ids.begin(), read_message_id);
  return ids;
}

}  // namespace leveret::http
