#include "server/exchanges/delayed.h"

#include <cmath>

#include "server/exchanges/built_in.h"
#include "server/topology/argument_reader.h"

namespace leveret {
namespace {

constexpr std::string_view delay_header = "x-delay";

std::string_view delayed_type(protocol::TableView arguments) {
  return arguments["x-delayed-type"].as_text().value_or("");
}

// Returns zero unless the header is a positive number, so a message whose delay was negated is not delayed again.
Milliseconds delay_of(const Message& message) {
  const double given = loose_real(protocol::Properties::of(message.properties()).headers()[delay_header]).value_or(0);
  return Milliseconds(std::llround(std::clamp(given, 0.0, longest_wait.count())));
}

// Writes the delay in 32 bits if it fits, since Python's clients read a 64-bit number as unsigned.
MessagePtr with_delay_negated(const Message& message) {
  const std::int64_t negated = -delay_of(message).count();
  const auto header = protocol::Table::build([&](protocol::FieldWriter& out) {
    out.name(delay_header);
    if (std::in_range<std::int32_t>(negated)) {
      out.int32(static_cast<std::int32_t>(negated));
    } else {
      out.integer(negated);
    }
  });
  const auto properties = protocol::Properties::of(message.properties()).with_headers({delay_header}, header.view());
  return message.with_properties(properties.view());
}

}  // namespace

DelayedExchange::DelayedExchange(ExchangeHost& host) : host_(host) {
  const ExchangeTypes types = matching_exchange_types();
  if (const auto type = types.find(delayed_type(host.arguments())); type != types.end()) matcher_ = type->second(host);
}

protocol::MaybeError DelayedExchange::check_declaration() const {
  if (matcher_) return matcher_->check_declaration();
  return refuse(protocol::ReplyCode::precondition_failed,
                "Invalid argument, 'x-delayed-type' must be an existing exchange type that keeps no messages, for {}",
                host_.subject());
}

protocol::MaybeError DelayedExchange::check_redeclaration(protocol::TableView arguments) const {
  const std::string_view current = delayed_type(host_.arguments());
  if (delayed_type(arguments) == current)
    return matcher_ ? matcher_->check_redeclaration(arguments) : check_declaration();
  return refuse(protocol::ReplyCode::precondition_failed,
                "inequivalent arg 'x-delayed-type' for {}: received '{}' but current is '{}'", host_.subject(),
                delayed_type(arguments), current);
}

bool DelayedExchange::delays(const Message& message) const { return delay_of(message) > Milliseconds::zero(); }

void DelayedExchange::on_arrival(Arrival& arrival) {
  if (arrival.was_held) {
    arrival.message = with_delay_negated(*arrival.message);
    if (arrival.whole) arrival.whole = with_delay_negated(*arrival.whole);
  } else if (const Milliseconds delay = delay_of(*arrival.message); delay > Milliseconds::zero()) {
    arrival.held_until = deadline_after(host_.now(), delay);
    return;
  }
  matcher_->on_arrival(arrival);
}

}  // namespace leveret
