#include "tools/leveretctl/worker/parking.h"

#include <fmt/format.h>

#include "tools/leveretctl/amqp_link.h"
#include "tools/leveretctl/worker/parked_copy.h"

namespace leveret::ctl {
namespace {

constexpr std::chrono::seconds parking_patience{5};
// An API that is out of reach, or that refuses the login, must not slow every failing job.
constexpr std::chrono::minutes look_up_pause{1};

bool is_last_attempt(const Delivery& delivery, const json::value& delivery_limit) {
  const json::value count = delivery.redelivered ? delivery.header("x-delivery-count") : json::value(0);
  return delivery_limit.is_int64() && count.is_int64() && count.get_int64() >= delivery_limit.get_int64();
}

// The broker ends a cycle only by the deaths that it has recorded itself. A job that an operator has moved back has its
// old address again, and no later death.
bool has_come_round(const Delivery& delivery, const std::string& queue, const AmqpLink::Destination& target) {
  const json::value deaths = delivery.header("x-death");
  const auto is_by_limit_here = [&](const json::value& entry) {
    json::object death = entry.is_object() ? entry.get_object() : json::object();
    return plain_text(death["queue"]) == queue && death["reason"] == "delivery_limit";
  };
  if (!deaths.is_array() || std::ranges::none_of(deaths.get_array(), is_by_limit_here)) return false;
  return !is_by_limit_here(deaths.get_array().front()) ||
         (delivery.exchange == target.exchange && delivery.routing_key == target.routing_key);
}

// Until the job is acknowledged its key is in use, so a copy that came back to such a queue could be dropped.
bool has_keyed_messages(const json::value& arguments) {
  return arguments.is_object() &&
         (arguments.get_object().contains("x-message-deduplication") || arguments.get_object().contains("x-conflate"));
}

void await_taken(AmqpLink& link) {
  const Clock::time_point deadline = Clock::now() + parking_patience;
  for (std::ignore = link.receive(); link.unconfirmed_count() > 0; std::ignore = link.receive()) {
    if (Clock::now() >= deadline) throw std::runtime_error("the broker is slow to confirm");
    wait_for_input({link.descriptor()}, deadline);
  }
  const AmqpLink::Receipts& receipts = link.await_confirms();
  if (receipts.refused + receipts.returned > 0) throw std::runtime_error("no queue takes the dead letter");
}

}  // namespace

std::set<std::uint64_t> Parking::park(const Job& job, const Outcome& outcome, std::uint64_t link_number) {
  std::set<std::uint64_t> parked;
  if (link_number != link_number_) return parked;
  try {
    json::object queue = look_up_queue(link_number);
    json::value& effective = queue["effective_settings"];
    json::object settings = effective.is_object() ? effective.get_object() : json::object();
    if (!settings.contains("dead_letter_exchange") || has_keyed_messages(queue["arguments"])) return parked;

    const bool is_rejected = outcome.verdict == Outcome::Verdict::rejected;
    std::optional<AmqpLink> link;
    for (const Attempt& attempt : job.attempts) {
      const Delivery& delivery = attempt.delivery;
      const json::value* key = settings.if_contains("dead_letter_routing_key");
      const AmqpLink::Destination target{plain_text(settings["dead_letter_exchange"]),
                                         key != nullptr ? plain_text(*key) : delivery.routing_key, true};
      const bool dies = is_rejected || (is_last_attempt(delivery, settings["delivery_limit"]) &&
                                        !has_come_round(delivery, options_.queue, target));
      // A publish would follow CC to the queues that have had the message already.
      if (!dies || !delivery.header("CC").is_null()) continue;
      if (!link) {
        require_no_alarm();
        link.emplace(address_, "leveretctl work, parking", options_.heartbeat).use_confirms();
      }
      // With the worker's connection, the message has gone back to its queue.
      if (link_number != link_number_) break;
      const ParkedCopy copy(delivery, options_.queue, is_rejected ? "rejected" : "delivery_limit", outcome);
      link->publish(target, delivery.body, copy.properties());
      await_taken(*link);
      parked.insert(delivery.tag);
    }
  } catch (const std::exception& error) {
    note_obstacle(error.what());
  }
  return parked;
}

// The settings are read for each failure, since a policy may change them at any time.
json::object Parking::look_up_queue(std::uint64_t link_number) {
  const std::scoped_lock lock(mutex_);
  const bool is_new_link = std::exchange(api_link_number_, link_number) != link_number;
  if (!is_new_link && Clock::now() < next_look_up_) return {};
  try {
    const bool has_failed = std::exchange(next_look_up_, {}) != Clock::time_point();
    if (is_new_link || has_failed) {
      const Address address = context_.api_address();
      if (address.has_only_certificate()) throw std::runtime_error("the HTTP API needs a password, in --api");
      api_ = std::make_unique<ApiClient>(address, parking_patience);
    }
    return api_->get({"queues", address_.vhost, options_.queue}, {{"columns", "effective_settings,arguments"}})
        .as_object();
  } catch (const std::exception&) {
    next_look_up_ = Clock::now() + look_up_pause;
    throw;
  }
}

// An alarm holds up a publish, and not a rejection.
void Parking::require_no_alarm() {
  const std::scoped_lock lock(mutex_);
  std::ignore = api_->get({"health", "checks", "alarms"});
}

void Parking::note_obstacle(const std::string& cause) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(last_obstacle_, cause) != cause)
    report(fmt::format("{}: a dead letter will not say why its job failed: {}", options_.label(), cause));
}

}  // namespace leveret::ctl
