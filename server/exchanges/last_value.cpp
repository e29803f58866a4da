#include "server/exchanges/last_value.h"

namespace leveret {
namespace {

constexpr std::string_view replay_header = "x-lvc-replay";

// The copy has no routing key but `key`. Sent on under its CC keys too, it would bring back their old values.
MessagePtr replay_of(const Message& value, std::string_view key) {
  auto properties = protocol::Properties::of(value.properties());
  const auto headers = protocol::Table::build([&](protocol::FieldWriter& out) {
    for (const protocol::Field& field : properties.headers()) {
      if (field.name != replay_header) out.copy(field);
    }
    out.name(replay_header).boolean(true);
  });
  properties.set(protocol::Property::headers, headers.view().bytes());
  protocol::Buffer encoded;
  properties.write(encoded);
  return Message::create({value.exchange(), key, encoded.view(), {}}, {value.expiration(), value.persistent()},
                         value.body());
}

}  // namespace

void LastValueExchange::on_new_binding(const Binding& binding) {
  if (const MessagePtr value = values_.get(binding.key)) host_.send(binding, replay_of(*value, binding.key));
}

}  // namespace leveret
