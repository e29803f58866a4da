#include "server/http/api/job_failure.h"

#include "server/broker/virtual_host.h"
#include "server/http/dead_letter_path.h"
#include "server/message/dead_letter.h"

namespace leveret::http {
namespace {

constexpr std::size_t longest_reason = 200;

protocol::TableView headers_of(const Message& message) {
  return protocol::Properties::of(message.properties()).headers();
}

bool is_by_consumer(protocol::TableView death) {
  const auto reason = death["reason"].as_text();
  return reason == name_of(DeathReason::rejected) || reason == name_of(DeathReason::delivery_limit);
}

bool has_expired(protocol::TableView death) { return death["reason"].as_text() == name_of(DeathReason::expired); }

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

protocol::TableView latest_death(protocol::TableView headers) {
  const protocol::ArrayView deaths = deaths_in(headers);
  return deaths.empty() ? protocol::TableView() : (*deaths.begin()).as_table().value_or(protocol::TableView());
}

// Returns the latest death that a consumer caused, either in `holder` or in any other queue.
std::optional<protocol::TableView> rejection(protocol::TableView headers, const Queue& holder, bool in_holder) {
  for (const protocol::FieldValue& entry : deaths_in(headers)) {
    const protocol::TableView death = entry.as_table().value_or(protocol::TableView());
    if (is_by_consumer(death) && (death["queue"].as_text() == holder.name()) == in_holder) return death;
  }
  return std::nullopt;
}

std::uint64_t expiries(protocol::TableView headers) {
  std::uint64_t count = 0;
  for (const protocol::FieldValue& entry : deaths_in(headers)) {
    const protocol::TableView death = entry.as_table().value_or(protocol::TableView());
    if (has_expired(death)) count += count_in(death["count"]);
  }
  return count;
}

Address address_in(protocol::TableView death, const Message& message) {
  const protocol::ArrayView keys = death["routing-keys"].as_array().value_or(protocol::ArrayView());
  return {death["queue"].as_text().value_or(""), death["exchange"].as_text().value_or(message.exchange()),
          keys.empty() ? message.routing_key() : (*keys.begin()).as_text().value_or("")};
}

// The queue in which a message last died, and where dead letters like it go from there.
struct LastDeath {
  Queue* queue;
  DeadLetterPath path;
  Address onward;  // Its queue is empty.

  // Returns nullopt unless that queue still exists and dead-letters. With `only_a_wait`, the message must also have
  // expired there with no consumer ever seen.
  static std::optional<LastDeath> of(const Message& message, const Queue& holder, bool only_a_wait) {
    const protocol::TableView death = latest_death(headers_of(message));
    const Address there = address_in(death, message);
    Queue* queue = host_of(holder).find_queue(there.queue);
    if (queue == nullptr || there.routing_key.size() > protocol::max_short_string) return std::nullopt;
    const auto& target = queue->settings().dead_letter;
    if (!target || (only_a_wait && (!has_expired(death) || has_had_consumers(*queue)))) return std::nullopt;
    const std::string_view key = target->routing_key ? std::string_view(*target->routing_key) : there.routing_key;
    return LastDeath{queue, {*queue, there.routing_key, message.properties()}, {"", target->exchange, key}};
  }
};

// Until a worker comes, a subscriber's queue with a TTL looks like a wait queue. But nothing else feeds the queue that
// its dead letters go to, and that leads nowhere.
bool is_its_dead_letter_queue(const LastDeath& death, Queue& holder) {
  return !death.queue->inbound_bindings().empty() && !has_had_consumers(holder) && !holder.settings().dead_letter &&
         std::ranges::all_of(holder.inbound_bindings(),
                             [&](const Binding& binding) { return binding.source.name() == death.onward.exchange; });
}

bool value_has_text(const protocol::FieldValue& value, const std::function<bool(std::string_view)>& passes) {
  if (const auto text = value.as_text()) return passes(*text);
  for (const protocol::Field& field : value.as_table().value_or(protocol::TableView())) {
    if (value_has_text(field.value, passes)) return true;
  }
  for (const protocol::FieldValue& item : value.as_array().value_or(protocol::ArrayView())) {
    if (value_has_text(item, passes)) return true;
  }
  const auto number = value.as_integer();
  return number && passes(std::to_string(*number));
}

}  // namespace

// A worker that acknowledges a job and publishes it to a wait queue leaves no death in its own queue. Only the wait
// queue's route then shows which that was.
std::optional<Address> address_at_origin(const Message& message, const Queue& holder) {
  const protocol::TableView headers = headers_of(message);
  const auto rejected = rejection(headers, holder, false);
  Address address = address_in(rejected.value_or(latest_death(headers)), message);
  const auto wait = rejected ? std::nullopt : LastDeath::of(message, holder, true);
  if (wait && !wait->path.reaches(holder.name())) {
    if (const Queue* work = wait->path.only_work_queue())
      address = {work->name(), wait->onward.exchange, wait->onward.routing_key};
  }
  const bool is_usable = !address.queue.empty() &&
                         std::max(address.exchange.size(), address.routing_key.size()) <= protocol::max_short_string;
  return is_usable ? std::optional(address) : std::nullopt;
}

bool is_dead_lettered_to(const Message& message, const Queue& holder) {
  const auto death = LastDeath::of(message, holder, false);
  return death && death->path.reaches(holder.name());
}

std::optional<JobFailure> JobFailure::of(const PeekedMessage& peeked, Queue& holder) {
  if (peeked.due != never) return JobFailure{holder.name(), "requeued", peeked.attempts};
  const Message& message = *peeked.message;
  const protocol::TableView headers = headers_of(message);
  const auto rejected = rejection(headers, holder, false);
  const protocol::TableView death = rejected.value_or(latest_death(headers));
  const std::string_view stated = shortened(stated_reason(headers));
  const std::string_view died_of = shortened(death["reason"].as_text().value_or(""));
  if ((stated.empty() && died_of.empty()) || (!rejected && rejection(headers, holder, true))) return std::nullopt;
  JobFailure failure{death["queue"].as_text().value_or(""), stated.empty() ? died_of : stated,
                     failed_attempts(headers, host_of(holder))};

  const auto wait = LastDeath::of(message, holder, true);
  if (!wait) {
    failure.may_be_only_delayed =
        stated.empty() && has_expired(death) && host_of(holder).find_queue(failure.origin) == nullptr;
  } else if (rejected) {
    // The job has been retried, and this is a copy that another subscriber got then.
    if (wait->path.reaches(failure.origin) && wait->path.reaches(holder.name()) && !only_delays(holder))
      return std::nullopt;
  } else if (wait->path.reaches(holder.name())) {
    failure.may_be_only_delayed = !is_its_dead_letter_queue(*wait, holder);
  } else {
    if (const Queue* work = wait->path.only_work_queue()) failure.origin = work->name();
    if (stated.empty()) failure.reason = "retried";
    failure.attempts = expiries(headers);
  }
  return failure;
}

// The names of fields are passed over, and so is the rest of x-death: every dead letter has much the same.
bool has_text(const Message& message, const std::function<bool(std::string_view)>& passes) {
  using protocol::Property;
  const auto properties = protocol::Properties::of(message.properties());
  for (const Property name : {Property::message_id, Property::correlation_id, Property::type, Property::app_id}) {
    if (passes(properties[name])) return true;
  }
  for (const protocol::Field& header : properties.headers()) {
    if (header.name.find("-death") == std::string_view::npos && value_has_text(header.value, passes)) return true;
  }
  return passes(message.routing_key());
}

}  // namespace leveret::http
