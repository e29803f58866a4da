#include "server/exchanges/last_value/messages.h"

#include <strings.h>

#include "protocol/field_writer.h"
#include "server/base/log.h"
#include "server/exchanges/last_value/settings.h"
#include "server/message/annotations.h"

namespace leveret::last_value {
namespace {

using protocol::Buffer;
using protocol::FieldWriter;
using protocol::Properties;
using protocol::Property;
using protocol::TableView;

constexpr std::string_view operation_header = "x-lvc-op";
constexpr std::string_view condition_header = "x-lvc-if-revision";
constexpr std::string_view replay_header = "x-lvc-replay";
constexpr std::string_view revision_header = "x-lvc-revision";
constexpr std::string_view end_header = "x-lvc-snapshot-end";
constexpr std::string_view reason_header = "x-lvc-reason";

// Returns the encoded properties with more headers appended.
Buffer add_headers(std::string_view encoded, std::uint64_t revision, const auto& write) {
  Properties properties = Properties::of(encoded);
  Buffer headers;
  headers.append(properties.headers().bytes());
  FieldWriter out(headers);
  write(out);
  if (revision != 0) out.name(revision_header).integer(static_cast<std::int64_t>(revision));
  properties.set(Property::headers, headers.view());
  Buffer result;
  properties.write(result);
  return result;
}

// The message is persistent. Otherwise a durable queue could keep a value across a restart but lose its removal notice.
MessagePtr own_message(std::string_view exchange, std::string_view key, std::string_view kind, std::uint64_t revision,
                       const auto& write_headers) {
  constexpr std::string_view only_persistent{"\x10\x00\x02", 3};
  const auto annotations = protocol::Table::build([&](FieldWriter& out) { out.name(kind).array([] {}); });
  return Message::create(
      {exchange, key, add_headers(only_persistent, revision, write_headers).view(), annotations.view()},
      {.persistent = true}, {});
}

protocol::ProtocolError bad_header(std::string_view name, std::string_view cause) {
  return refuse(protocol::ReplyCode::precondition_failed, "invalid header '{}': {}", name, cause);
}

// Ignores letter case, so that a header in the wrong case is noticed too.
bool has_prefix(std::string_view name, std::string_view wanted = prefix) {
  return name.size() >= wanted.size() && ::strncasecmp(name.data(), wanted.data(), wanted.size()) == 0;
}

// Refuses a misspelt condition, because ignoring it would make the write unconditional.
protocol::MaybeError check_other_header(std::string_view name) {
  if (name == replay_header || name == revision_header || name == end_header || name == reason_header)
    return std::nullopt;
  if (has_prefix(name, "x-lvc-if"))
    return bad_header(name, fmt::format("the only condition is '{}'", condition_header));
  log::peer_warning("a message has the unknown header '{}', which has no effect", name);
  return std::nullopt;
}

}  // namespace

protocol::MaybeError Request::read_headers(MessagePtr& message) {
  const Properties properties = Properties::of(message->properties());
  const std::string_view forged_reason = annotation::has(*message, annotation::notice) ? end_header : reason_header;
  const std::initializer_list<std::string_view> removed{condition_header, replay_header, revision_header, end_header,
                                                        forged_reason};
  bool must_remove = false;
  for (const auto& [name, value] : properties.headers()) {
    if (!has_prefix(name)) continue;
    must_remove |= std::ranges::count(removed, name) > 0;
    if (name == operation_header) {
      if (value.as_text() != "delete" && value.as_text() != "merge")
        return bad_header(name, "expected delete or merge");
      operation = value.as_text() == "delete" ? Operation::erase : Operation::merge;
    } else if (name == condition_header) {
      const std::int64_t revision = loose_integer(value).value_or(-1);
      if (revision < 0) return bad_header(name, "expected a whole number, 0 or more");
      if_revision = revision;
    } else if (auto error = check_other_header(name)) {
      return error;
    }
  }
  const bool has_more_keys =
      !annotation::list(*message, annotation::cc).empty() || !annotation::list(*message, annotation::bcc).empty();
  if (has_more_keys && if_revision) return bad_header(condition_header, "it cannot be used with CC or BCC");
  if (has_more_keys && operation == Operation::merge)
    return bad_header(operation_header, "merge cannot be used with CC or BCC");
  if (must_remove) message = message->with_properties(properties.with_headers(removed).view());
  return std::nullopt;
}

MessagePtr merged_value(const Message& patch, std::string_view document) {
  Properties properties = Properties::of(patch.properties());
  if (properties[Property::content_type] == "application/merge-patch+json")
    properties.set(Property::content_type, "application/json");
  const Buffer kept = properties.with_headers({operation_header});
  return Message::create({patch.exchange(), patch.routing_key(), kept.view(), patch.annotations()}, patch.traits(),
                         document);
}

MessagePtr cached_as(const MessagePtr& message, std::string_view cache, std::string_view key) {
  if (message->exchange() == cache && message->routing_key() == key) return message;
  return annotation::replace(*message, annotation::cached_as, {cache, key});
}

MessagePtr with_revision(const MessagePtr& message, std::uint64_t revision) {
  if (revision == 0) return message;
  return message->with_properties(add_headers(message->properties(), revision, [](FieldWriter&) {}).view());
}

// The copy has only the entry's routing key. If it kept its CC keys, forwarding it would restore their old values.
MessagePtr replay_of(const Message& value, const KeptMessage& entry, std::uint64_t revision, TimePoint now) {
  const Buffer properties =
      add_headers(value.properties(), revision, [](FieldWriter& out) { out.name(replay_header).boolean(true); });
  MessageTraits traits = value.traits();
  if (entry.deadline() == never) traits.expiration = Milliseconds::max();
  if (traits.expiration != Milliseconds::max())
    traits.expiration = std::chrono::floor<Milliseconds>(entry.deadline() - now);
  return Message::with_body_of(value, {value.exchange(), entry.key(), properties.view(), {}}, traits);
}

MessagePtr end_marker(std::string_view exchange, std::string_view binding_key, std::uint64_t revision) {
  return own_message(exchange, binding_key, annotation::marker, revision,
                     [](FieldWriter& out) { out.name(end_header).boolean(true); });
}

MessagePtr removal_notice(std::string_view exchange, std::string_view key, std::string_view reason) {
  return own_message(exchange, key, annotation::notice, 0, [&](FieldWriter& out) {
    out.name(operation_header).text("delete").name(reason_header).text(reason);
  });
}

}  // namespace leveret::last_value
