#include "server/amqp/handshake.h"

#include "common/version.h"
#include "server/amqp/dispatch.h"
#include "server/clients/sign_in.h"

namespace leveret {
namespace {

using namespace protocol;

void write_capabilities(FieldWriter& out) {
  for (const char* capability :
       {"publisher_confirms", "exchange_exchange_bindings", "basic.nack", "consumer_cancel_notify",
        "connection.blocked", "consumer_priorities", "authentication_failure_close", "per_consumer_qos",
        "direct_reply_to", "paused_consumers", "original_address", "reject_with_cause"}) {
    out.name(capability).boolean(true);
  }
}

}  // namespace

void Handshake::start() {
  const bool old = connection_.outbox.uses_old_dialect();
  const Table properties = Table::build([&](FieldWriter& out) {
    if (!old) out.name("capabilities").table([&] { write_capabilities(out); });
    out.name("platform").text("C++20").name("product").text("Leveret").name("version").text(version);
    const Table& advertised =
        connection_.peer.relayed ? connection_.peer.relayed->advertised : connection_.amqp.advertised;
    for (const protocol::Field& field : advertised.view()) out.copy(field);
  });
  const std::string mechanisms = sasl::offered_mechanisms(connection_);
  ConnectionStart start{0, 9, properties.view(), {mechanisms}, {"en_US"}};
  if (old) {
    start.version_major = 8;
    start.version_minor = 0;
  }
  connection_.outbox.send(0, start);
}

MaybeError Handshake::handle(MethodId id, Reader& arguments) {
  if (id != expected_) {
    return refuse(ReplyCode::command_invalid, "expected method {}.{} at this point of the handshake, got {}.{}",
                  class_of(expected_), method_of(expected_), class_of(id), method_of(id));
  }
  if (id == ConnectionStartOk::id) return dispatch<ConnectionStartOk>(arguments, *this);
  if (id == ConnectionTuneOk::id) return dispatch<ConnectionTuneOk>(arguments, *this);
  return dispatch<ConnectionOpen>(arguments, *this);
}

MaybeError Handshake::handle(const ConnectionStartOk& start) {
  const TableView capabilities = start.client_properties["capabilities"].as_table().value_or(TableView());
  connection_.wants_cancel_notices = capabilities["consumer_cancel_notify"].as_boolean().value_or(false);
  connection_.wants_blocked_notices = capabilities["connection.blocked"].as_boolean().value_or(false);
  // An AMQP 0-8 client has no way to ask for the notice, so it gets the notice by default.
  wants_login_failure_notice_ =
      capabilities["authentication_failure_close"].as_boolean().value_or(connection_.outbox.uses_old_dialect());
  // Celery expects any broker but RabbitMQ to apply basic.qos to existing consumers, and stalls tasks otherwise.
  connection_.expects_live_prefetch = start.client_properties["product"].as_text() == "py-amqp";
  if (auto error = login_.attempt(start.mechanism, start.response.bytes)) return error;
  if (!connection_.user) return std::nullopt;
  connection_.properties = Table(start.client_properties);
  connection_.outbox.send(
      0, ConnectionTune{tuning_.channel_max, tuning_.frame_max, static_cast<std::uint16_t>(tuning_.heartbeat.count())});
  expected_ = ConnectionTuneOk::id;
  return std::nullopt;
}

// Zero means "no limit of my own", which leaves the broker's.
MaybeError Handshake::handle(const ConnectionTuneOk& tune) {
  if (tune.channel_max > tuning_.channel_max) {
    return refuse(ReplyCode::not_allowed, "negotiated channel_max = {} is higher than the maximum allowed value ({})",
                  tune.channel_max, tuning_.channel_max);
  }
  if (tune.frame_max > tuning_.frame_max) {
    return refuse(ReplyCode::not_allowed, "negotiated frame_max = {} is higher than the maximum allowed value ({})",
                  tune.frame_max, tuning_.frame_max);
  }
  if (tune.frame_max != 0 && tune.frame_max < smallest_frame_max) {
    return refuse(ReplyCode::not_allowed, "negotiated frame_max = {} is below the minimum ({})", tune.frame_max,
                  smallest_frame_max);
  }
  if (tune.channel_max != 0) tuning_.channel_max = tune.channel_max;
  if (tune.frame_max != 0) tuning_.frame_max = tune.frame_max;
  tuning_.heartbeat = std::chrono::seconds(tune.heartbeat);
  connection_.outbox.set_frame_max(tuning_.frame_max);
  expected_ = ConnectionOpen::id;
  return std::nullopt;
}

MaybeError Handshake::handle(const ConnectionOpen& open) {
  if (auto error = open_virtual_host(connection_, open.virtual_host)) return error;
  connection_.held_until = connection_.access->host().quota().pacer.next_turn();
  connection_.outbox.send(0, ConnectionOpenOk{});
  return std::nullopt;
}

}  // namespace leveret
