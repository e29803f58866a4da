#include "server/http/api/job_failure.h"

#include "server/broker/virtual_host.h"
#include "server/message/dead_letter.h"

namespace leveret::http {
namespace {

constexpr std::size_t longest_reason = 200;

protocol::ArrayView deaths_in(protocol::TableView headers) {
  return headers["x-death"].as_array().value_or(protocol::ArrayView());
}

protocol::TableView headers_of(const Message& message) {
  return protocol::Properties::of(message.properties()).headers();
}

bool is_by_consumer(protocol::TableView death) {
  const auto reason = death["reason"].as_text();
  return reason == name_of(DeathReason::rejected) || reason == name_of(DeathReason::delivery_limit);
}

std::uint64_t count_in(const protocol::FieldValue& value) {
  return static_cast<std::uint64_t>(std::clamp<std::int64_t>(value.as_integer().value_or(0), 0, INT32_MAX));
}

// A death at a queue's delivery limit stands for that many requeues, and the last attempt.
std::uint64_t failed_attempts(protocol::TableView headers, const VirtualHost& host) {
  std::uint64_t attempts = 0;
  for (const protocol::FieldValue& entry : deaths_in(headers)) {
    const protocol::TableView death = entry.as_table().value_or(protocol::TableView());
    if (!is_by_consumer(death)) continue;
    const Queue* queue = host.find_queue(death["queue"].as_text().value_or(""));
    const bool is_at_limit = death["reason"].as_text() == name_of(DeathReason::delivery_limit) && queue != nullptr &&
                             queue->settings().delivery_limit < INT32_MAX;
    attempts += count_in(death["count"]) * (is_at_limit ? queue->settings().delivery_limit + 1 : 1);
  }
  return attempts;
}

// The second header is the one with which Spring AMQP republishes a failed message.
std::string_view stated_reason(protocol::TableView headers) {
  for (const char* name : {"x-failure-reason", "x-exception-message"}) {
    if (const auto text = headers[name].as_text(); text && !text->empty()) return *text;
  }
  return {};
}

// Never cuts within a character.
std::string_view shortened(std::string_view text) {
  std::size_t size = std::min(text.size(), longest_reason);
  while (size > 0 && size < text.size() && (static_cast<unsigned char>(text[size]) & 0xC0U) == 0x80U) --size;
  return text.substr(0, size);
}

}  // namespace

protocol::TableView death_at_origin(const Message& message, std::string_view holder) {
  const protocol::ArrayView deaths = deaths_in(headers_of(message));
  if (deaths.empty()) return {};
  for (const protocol::FieldValue& entry : deaths) {
    const protocol::TableView death = entry.as_table().value_or(protocol::TableView());
    if (is_by_consumer(death) && death["queue"].as_text() != holder) return death;
  }
  return (*deaths.begin()).as_table().value_or(protocol::TableView());
}

std::optional<JobFailure> JobFailure::of(const PeekedMessage& peeked, const Queue& holder) {
  if (peeked.due != never) return JobFailure{holder.name(), "requeued", peeked.attempts};
  const protocol::TableView headers = headers_of(*peeked.message);
  const protocol::TableView death = death_at_origin(*peeked.message, holder.name());
  const std::string_view stated = stated_reason(headers);
  const std::string_view died_of = death["reason"].as_text().value_or("");
  if (stated.empty() && died_of.empty()) return std::nullopt;
  JobFailure failure{death["queue"].as_text().value_or(""), shortened(stated.empty() ? died_of : stated),
                     failed_attempts(headers, host_of(holder)),
                     stated.empty() && died_of == name_of(DeathReason::expired)};
  // A job that has come back to where it failed is waiting for a worker, like any other.
  for (const protocol::FieldValue& entry : deaths_in(headers)) {
    const protocol::TableView other = entry.as_table().value_or(protocol::TableView());
    if (!is_by_consumer(death) && is_by_consumer(other)) return std::nullopt;
  }
  return failure;
}

}  // namespace leveret::http
