#include "server/message/dead_letter.h"

#include <algorithm>
#include <limits>

#include "server/message/annotations.h"

namespace leveret {
namespace {

using protocol::ArrayView;
using protocol::Field;
using protocol::FieldValue;
using protocol::FieldWriter;
using protocol::Properties;
using protocol::Property;
using protocol::TableView;

void copy_items(FieldWriter& out, ArrayView items) {
  for (const FieldValue& item : items) out.copy(item);
}

std::uint64_t second_of(const Death& death) {
  return static_cast<std::uint64_t>(std::chrono::floor<std::chrono::seconds>(death.time.time_since_epoch()).count());
}

bool records(const FieldValue& entry, const Death& death) {
  const TableView fields = entry.as_table().value_or(TableView());
  return fields["queue"].as_text() == death.queue && fields["reason"].as_text() == name_of(death.reason);
}

void write_first_entry(FieldWriter& out, const Message& message, const Properties& properties, const Death& death) {
  out.name("count").integer(1);
  out.name("reason").text(name_of(death.reason));
  out.name("queue").text(death.queue);
  out.name("time").timestamp(second_of(death));
  out.name("exchange").text(message.exchange());
  out.name("routing-keys").array([&] {
    out.text(message.routing_key());
    copy_items(out, annotation::list(message, annotation::cc));
  });
  if (properties.has(Property::expiration)) out.name("original-expiration").text(properties[Property::expiration]);
}

void write_repeated_entry(FieldWriter& out, TableView earlier) {
  const std::int64_t count = earlier["count"].as_integer().value_or(1);
  out.name("count").integer(std::clamp<std::int64_t>(count, 0, std::numeric_limits<std::int64_t>::max() - 1) + 1);
  for (const Field& field : earlier) {
    if (field.name != "count") out.copy(field);
  }
}

// The history has one entry for each queue and reason, the latest first.
void write_history(FieldWriter& out, const Message& message, const Properties& properties, const Death& death) {
  const ArrayView history = deaths_in(properties.headers());
  out.table([&] {
    for (const FieldValue& entry : history) {
      if (records(entry, death)) return write_repeated_entry(out, TableView(entry.payload));
    }
    write_first_entry(out, message, properties, death);
  });
  for (const FieldValue& entry : history) {
    if (!records(entry, death)) out.copy(entry);
  }
}

// note_inputs() must record every input that this function or write_annotations() reads.
void write_headers(FieldWriter out, const Message& message, const Properties& properties, const Death& death) {
  bool has_first_exchange = false;
  bool has_first_queue = false;
  bool has_first_reason = false;
  for (const Field& field : properties.headers()) {
    has_first_exchange |= field.name == "x-first-death-exchange";
    has_first_queue |= field.name == "x-first-death-queue";
    has_first_reason |= field.name == "x-first-death-reason";
    const bool replaced = field.name == "x-death" || field.name == "x-last-death-exchange" ||
                          field.name == "x-last-death-queue" || field.name == "x-last-death-reason";
    if (!replaced) out.copy(field);
  }
  out.name("x-death").array([&] { write_history(out, message, properties, death); });
  if (!has_first_exchange) out.name("x-first-death-exchange").text(message.exchange());
  if (!has_first_queue) out.name("x-first-death-queue").text(death.queue);
  if (!has_first_reason) out.name("x-first-death-reason").text(name_of(death.reason));
  out.name("x-last-death-exchange").text(message.exchange());
  out.name("x-last-death-queue").text(death.queue);
  out.name("x-last-death-reason").text(name_of(death.reason));
}

void write_annotations(FieldWriter out, const Message& message, const Death& death, bool keeps_keys) {
  for (const Field& field : message.annotations()) {
    const bool is_kept = keeps_keys && field.name != annotation::died_in && field.name != annotation::cached_as;
    if (is_kept || field.name == annotation::unanswerable) out.copy(field);
  }
  if (death.reason == DeathReason::rejected) return;
  out.name(annotation::died_in).array([&] {
    copy_items(out, annotation::list(message, annotation::died_in));
    out.text(death.queue);
  });
}

}  // namespace

[[gnu::flatten]] MessagePtr DeadLetterWriter::rewrite(const Message& message, const Death& death,
                                                      const DeadLetterTarget& target) {
  const bool keeps_keys = !target.routing_key;
  Properties properties = Properties::of(message.properties());
  if (note_inputs(message, properties, death, keeps_keys)) {
    headers_.clear();
    annotations_.clear();
    write_headers(FieldWriter(headers_), message, properties, death);
    write_annotations(FieldWriter(annotations_), message, death, keeps_keys);
  }
  properties_.clear();
  properties.set(Property::headers, headers_.view());
  properties.erase(Property::expiration);
  properties.write(properties_);

  const Envelope envelope{target.exchange, keeps_keys ? message.routing_key() : *target.routing_key, properties_.view(),
                          TableView(annotations_.view())};
  return Message::with_body_of(message, envelope, {.persistent = message.persistent(), .priority = message.priority()});
}

bool DeadLetterWriter::note_inputs(const Message& message, const Properties& properties, const Death& death,
                                   bool keeps_keys) {
  const std::array texts{message.address(), message.annotations().bytes(), properties[Property::headers],
                         properties[Property::expiration], death.queue};
  std::swap(inputs_, last_inputs_);
  inputs_.clear();
  inputs_.extend(sizeof(std::uint64_t) + 2)
      .integer(second_of(death))
      .integer(static_cast<std::uint8_t>(death.reason))
      .integer(static_cast<std::uint8_t>(keeps_keys));
  for (const std::string_view text : texts) inputs_.extend(sizeof(std::uint32_t) + text.size()).long_string(text);
  return inputs_.view() != last_inputs_.view();
}

bool has_ever_died_in(const Message& message, std::string_view queue) {
  bool found = false;
  for (const FieldValue& entry : deaths_in(Properties::of(message.properties()).headers()))
    found |= entry.as_table().value_or(TableView())["queue"].as_text() == queue;
  return found;
}

MessagePtr with_failure_cause(const Message& message, protocol::TableView cause) {
  protocol::Properties properties = protocol::Properties::of(message.properties());
  const auto headers = protocol::Table::build([&](protocol::FieldWriter& out) {
    for (const protocol::Field& header : properties.headers()) {
      if (!header.name.starts_with(failure_header_prefix)) out.copy(header);
    }
    for (const protocol::Field& header : cause) out.copy(header);
  });
  properties.set(protocol::Property::headers, headers.view().bytes());
  protocol::Buffer encoded;
  properties.write(encoded);
  return message.with_properties(encoded.view());
}

}  // namespace leveret
