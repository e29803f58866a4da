#include "server/broker/event_sink.h"

#include "server/base/audit_trail.h"
#include "server/broker/broker.h"
#include "server/exchanges/built_in.h"

namespace leveret {

bool EventSink::has_listener() const {
  const VirtualHost* host = broker_.find_host(event_host);
  const Exchange* exchange = host != nullptr ? host->find_exchange(event_exchange) : nullptr;
  return exchange != nullptr && exchange->has_bindings();
}

void EventSink::send(std::string_view key, log::Level level, protocol::TableView fields) {
  using protocol::Property;
  log::audit(level, key, actor_, fields);
  if (is_kept(level)) trail_->add(broker_.now(), key, actor_, fields);
  if (!has_listener()) return;

  // A client's properties or arguments may be so large that the headers would not fit into a listener's frame.
  constexpr std::size_t most_field_bytes = 16U << 10U;
  const auto since_1970 = broker_.now().time_since_epoch();
  const auto headers = protocol::Table::build([&](protocol::FieldWriter& out) {
    for (const protocol::Field& field : fields) {
      if (field.value.payload.size() <= most_field_bytes) out.copy(field);
    }
    out.name("user_who_performed_action").text(actor_ != nullptr ? actor_->user : "rmq-internal");
    out.name("timestamp_in_ms").integer(std::chrono::floor<Milliseconds>(since_1970).count());
  });
  std::string seconds(sizeof(std::int64_t), '\0');
  protocol::Writer(seconds.data()).integer(std::chrono::floor<std::chrono::seconds>(since_1970).count());
  protocol::Properties properties;
  properties.set(Property::headers, headers.view().bytes());
  properties.set(Property::delivery_mode, "\2");
  properties.set(Property::timestamp, seconds);
  protocol::Buffer encoded;
  properties.write(encoded);
  broker_.find_host(event_host)
      ->deferred_publisher()
      .add(Message::create({event_exchange, key, encoded.view(), {}}, {.persistent = true}, ""));
}

}  // namespace leveret
