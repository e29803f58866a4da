#include "tools/leveretctl/worker/parked_copy.h"

#include <boost/algorithm/string/trim.hpp>
#include <ctime>
#include <span>
#include <stdexcept>

namespace leveret::ctl {
namespace {

constexpr std::size_t pool_page_bytes = 4096;

std::span<amqp_table_entry_t> entries_of(const amqp_table_t& table) {
  return {table.entries, static_cast<std::size_t>(table.num_entries)};
}

// Raises the count of an x-death entry, and returns true, if it is for the same queue and reason as `death`.
bool count_again(const amqp_field_value_t& entry, const json::object& death) {
  if (entry.kind != AMQP_FIELD_KIND_TABLE) return false;
  json::object earlier = to_json(entry.value.table);
  if (earlier["queue"] != death.at("queue") || earlier["reason"] != death.at("reason")) return false;
  json::error_code not_a_count;
  const std::int64_t count = earlier["count"].to_number<std::uint32_t>(not_a_count);
  for (amqp_table_entry_t& field : entries_of(entry.value.table)) {
    if (view_of(field.key) == "count") field.value = {AMQP_FIELD_KIND_I64, {.i64 = count + 1}};
  }
  return true;
}

}  // namespace

ParkedCopy::ParkedCopy(const Delivery& delivery, const std::string& queue, std::string_view reason,
                       const Outcome& outcome) {
  init_amqp_pool(&pool_, pool_page_bytes);
  void* decoded = nullptr;
  if (amqp_decode_properties(AMQP_BASIC_CLASS, &pool_, bytes_of(delivery.raw_properties), &decoded) < 0)
    throw std::runtime_error("its properties cannot be read");
  properties_ = *static_cast<amqp_basic_properties_t*>(decoded);
  if ((properties_._flags & AMQP_BASIC_HEADERS_FLAG) == 0) properties_.headers = amqp_empty_table;

  const std::time_t now = std::time(nullptr);
  death_ = {{"count", 1},
            {"reason", reason},
            {"queue", queue},
            {"time", now},
            {"exchange", delivery.exchange},
            {"routing-keys", json::array{json::value(delivery.routing_key)}}};
  if (delivery.properties.contains("expiration")) death_["original-expiration"] = delivery.property("expiration");
  added_ = {{"x-failure-reason", as_utf8(outcome.cause)},
            {"x-failure-output", boost::trim_right_copy(as_utf8(outcome.error_output))},
            {"x-failure-time", now}};
  for (const std::string part : {"exchange", "queue", "reason"}) {
    if (delivery.header("x-first-death-" + part).is_null()) added_["x-first-death-" + part] = death_[part];
    added_["x-last-death-" + part] = death_[part];
  }

  record_death();
  for (const amqp_table_entry_t& header : entries_of(properties_.headers)) {
    const std::string_view name = view_of(header.key);
    if (name != "x-death" && name != "x-delivery-count" && !added_.contains(name)) headers_.push_back(header);
  }
  headers_.push_back(
      {bytes_of("x-death"), {AMQP_FIELD_KIND_ARRAY, {.array = {static_cast<int>(deaths_.size()), deaths_.data()}}}});
  std::ranges::copy(entries_of(encoder_.table(added_, "x-failure-time")), std::back_inserter(headers_));
  properties_.headers = {static_cast<int>(headers_.size()), headers_.data()};
  properties_._flags = (properties_._flags | AMQP_BASIC_HEADERS_FLAG) & ~amqp_flags_t{AMQP_BASIC_EXPIRATION_FLAG};
}

// The history has one entry for each queue and reason, the latest first.
void ParkedCopy::record_death() {
  deaths_.push_back({AMQP_FIELD_KIND_TABLE, {.table = encoder_.table(death_, "time")}});
  for (const amqp_table_entry_t& header : entries_of(properties_.headers)) {
    if (view_of(header.key) != "x-death" || header.value.kind != AMQP_FIELD_KIND_ARRAY) continue;
    const amqp_array_t& history = header.value.value.array;
    for (const amqp_field_value_t& entry : std::span(history.entries, static_cast<std::size_t>(history.num_entries))) {
      if (count_again(entry, death_)) {
        deaths_.front() = entry;
      } else {
        deaths_.push_back(entry);
      }
    }
  }
}

}  // namespace leveret::ctl
