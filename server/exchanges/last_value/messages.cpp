#include "server/exchanges/last_value/messages.h"

#include <array>
#include <strings.h>

#include "protocol/field_writer.h"
#include "server/base/log.h"
#include "server/exchanges/last_value/headers.h"
#include "server/exchanges/last_value/settings.h"
#include "server/message/annotations.h"

namespace leveret::last_value {
namespace {

using protocol::Buffer;
using protocol::FieldWriter;
using protocol::Properties;
using protocol::Property;

// Most messages that are only routed have just this header, and are spared the walk.
constexpr std::string_view only_pass_header{"\x08x-lvc-opS\0\0\0\x04pass", 18};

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
MessagePtr own_message(std::string_view exchange, std::string_view key, std::initializer_list<std::string_view> kinds,
                       std::uint64_t revision, const auto& write_headers) {
  constexpr std::string_view only_persistent{"\x10\x00\x02", 3};
  const auto annotations = protocol::Table::build([&](FieldWriter& out) {
    for (const std::string_view kind : kinds) out.name(kind).array([] {});
  });
  return Message::create(
      {exchange, key, add_headers(only_persistent, revision, write_headers).view(), annotations.view()},
      {.persistent = true}, {});
}

protocol::ProtocolError bad_header(std::string_view name, std::string_view cause) {
  return refuse(protocol::ReplyCode::precondition_failed, "invalid header '{}': {}", name, cause);
}

std::optional<Request::Operation> operation_named(std::string_view name) {
  if (name == "delete") return Request::Operation::erase;
  if (name == "merge") return Request::Operation::merge;
  if (name == "increment") return Request::Operation::increment;
  if (name == "pass") return Request::Operation::pass;
  return std::nullopt;
}

// Ignores letter case, so that a header in the wrong case is noticed too.
bool has_prefix(std::string_view name, std::string_view wanted = prefix) {
  return name.size() >= wanted.size() && ::strncasecmp(name.data(), wanted.data(), wanted.size()) == 0;
}

// Refuses a misspelt condition, because ignoring it would make the write unconditional.
protocol::MaybeError check_other_header(std::string_view name) {
  if (name == replay_header || name == revision_header || name == end_header || name == reset_header ||
      name == reason_header || name == reply_header)
    return std::nullopt;
  if (has_prefix(name, "x-lvc-if"))
    return bad_header(name, fmt::format("the only condition is '{}'", condition_header));
  log::peer_warning("a message has the unknown header '{}', which has no effect", name);
  return std::nullopt;
}

}  // namespace

protocol::MaybeError Request::read_headers(MessagePtr& message) {
  const Properties properties = Properties::of(message->properties());
  if (properties.headers().bytes() == only_pass_header) {
    operation = Operation::pass;
    return std::nullopt;
  }
  const std::string_view forged_reason = annotation::has(*message, annotation::notice) ? end_header : reason_header;
  const std::initializer_list<std::string_view> removed{condition_header, reply_header, replay_header, revision_header,
                                                        end_header,       reset_header, forged_reason};
  if (auto error = read_reply_header(*message, properties)) return error;
  bool must_remove = false;
  for (const auto& [name, value] : properties.headers()) {
    if (!has_prefix(name)) continue;
    must_remove |= std::ranges::count(removed, name) > 0;
    if (name == operation_header) {
      const auto named = operation_named(value.as_text().value_or(""));
      if (!named) return bad_header(name, "expected delete, merge, increment or pass");
      operation = *named;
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
  if (has_more_keys && (operation == Operation::merge || operation == Operation::increment)) {
    return bad_header(operation_header,
                      fmt::format("{} cannot be used with CC or BCC", properties.headers()[operation_header].payload));
  }
  if (must_remove) message = message->with_properties(properties.with_headers(removed).view());
  return std::nullopt;
}

protocol::MaybeError Request::read_reply_header(const Message& message, const Properties& properties) {
  const auto value = properties.headers().find(reply_header);
  const auto flag = value ? loose_boolean(*value) : false;
  if (!flag) return bad_header(reply_header, "expected true or false");
  if (!*flag) return std::nullopt;
  if (properties[Property::reply_to].empty()) return bad_header(reply_header, "the message has no reply_to");
  if (annotation::has(message, annotation::unanswerable)) {
    return refuse(protocol::ReplyCode::access_refused,
                  "a reply to '{}' needs write access to that queue, or to the default exchange",
                  properties[Property::reply_to]);
  }
  wants_reply = true;
  return std::nullopt;
}

MessagePtr reply_to(const Message& request, const Outcome& outcome) {
  constexpr std::array<std::string_view, 4> results{"applied", "unchanged", "conflict", "refused"};
  const auto headers = protocol::Table::build([&](FieldWriter& out) {
    out.name("x-lvc-result").text(results.at(static_cast<std::size_t>(outcome.result)));
    out.name(revision_header).integer(static_cast<std::int64_t>(outcome.revision));
    if (!outcome.error.empty()) out.name("x-lvc-error").text(outcome.error);
  });
  const Properties asked = Properties::of(request.properties());
  Properties properties;
  properties.set(Property::headers, headers.view().bytes());
  for (const Property copied : {Property::delivery_mode, Property::correlation_id}) {
    if (asked.has(copied)) properties.set(copied, asked[copied]);
  }
  Buffer encoded;
  properties.write(encoded);
  return Message::create({"", asked[Property::reply_to], encoded.view(), {}}, {.persistent = request.persistent()},
                         outcome.sum);
}

MessagePtr computed_value(const Message& update, std::string_view body) {
  Properties properties = Properties::of(update.properties());
  if (properties[Property::content_type] == "application/merge-patch+json")
    properties.set(Property::content_type, "application/json");
  const Buffer kept = properties.with_headers({operation_header});
  return Message::create({update.exchange(), update.routing_key(), kept.view(), update.annotations()}, update.traits(),
                         body);
}

MessagePtr without_body(const MessagePtr& message) {
  return message->body_size() == 0 ? message : Message::create(message->envelope(), message->traits(), {});
}

MessagePtr cached_as(const MessagePtr& message, std::string_view cache, std::string_view key) {
  if (annotation::conflation_key(*message) == std::pair(cache, key)) return message;
  return annotation::replace(*message, annotation::cached_as, {cache, key});
}

MessagePtr passing_through(const Message& message, std::string_view cache, std::string_view key) {
  return annotation::replace(message, annotation::cached_as, {cache, std::string(key) + '\0'});
}

MessagePtr with_revision(const MessagePtr& message, std::uint64_t revision) {
  if (revision == 0) return message;
  return message->with_properties(add_headers(message->properties(), revision, [](FieldWriter&) {}).view());
}

// The copy has only the one routing key. If it kept its CC keys, forwarding it would restore their old values.
MessagePtr replay_of(const Message& value, std::string_view key, std::uint64_t revision, TimePoint deadline,
                     TimePoint now) {
  const Buffer properties =
      add_headers(value.properties(), revision, [](FieldWriter& out) { out.name(replay_header).boolean(true); });
  MessageTraits traits = value.traits();
  if (deadline == never) traits.expiration = Milliseconds::max();
  if (traits.expiration != Milliseconds::max()) traits.expiration = std::chrono::floor<Milliseconds>(deadline - now);
  return Message::with_body_of(value, {value.exchange(), key, properties.view(), {}}, traits);
}

MessagePtr end_marker(std::string_view exchange, std::string_view binding_key, std::uint64_t revision) {
  return own_message(exchange, binding_key, {annotation::marker}, revision,
                     [](FieldWriter& out) { out.name(end_header).boolean(true); });
}

MessagePtr reset_marker(std::string_view exchange, std::string_view binding_key) {
  return own_message(exchange, binding_key, {annotation::marker, annotation::barrier}, 0,
                     [](FieldWriter& out) { out.name(reset_header).boolean(true).name(revision_header).integer(0); });
}

MessagePtr removal_notice(std::string_view exchange, std::string_view key, std::string_view reason) {
  return own_message(exchange, key, {annotation::notice}, 0, [&](FieldWriter& out) {
    out.name(operation_header).text("delete").name(reason_header).text(reason);
  });
}

}  // namespace leveret::last_value
