#include "server/exchanges/last_value.h"

namespace leveret {
namespace {

constexpr std::string_view replay_header = "x-lvc-replay";

// The copy has no routing key but `key`. Sent on under its CC keys too, it would bring back their old values.
MessagePtr replay_of(const Message& value, std::string_view key) {
  const auto mark = protocol::Table::build([](protocol::FieldWriter& out) { out.name(replay_header).boolean(true); });
  const auto properties = protocol::Properties::of(value.properties()).with_headers({replay_header}, mark.view());
  return Message::create({value.exchange(), key, properties.view(), {}}, value.traits(), value.body());
}

}  // namespace

void LastValueExchange::on_new_binding(const Binding& binding) {
  if (const MessagePtr value = values_.get(binding.key)) host_.send(binding, replay_of(*value, binding.key));
}

}  // namespace leveret
