#include "server/mqtt/publishing.h"

#include "server/base/log.h"
#include "server/clients/key_prefetcher.h"
#include "server/clients/publisher.h"

namespace leveret::mqtt {
namespace {

using KeyRoom = std::array<char, 2048>;

bool is_retained_publish(const Packet& packet) {
  return packet.status == Packet::Status::complete && packet.type == PacketType::publish && packet.flags % 2 == 1;
}

// A wrong key only wastes its prefetch, so the topics are neither checked nor escaped.
void guess_keys(std::string_view input, KeyRoom& room, KeyPrefetcher::Keys& keys) {
  char* next = room.data();
  for (Packet packet = Packet::parse(input);
       is_retained_publish(packet) && keys.size() < KeyPrefetcher::Keys::static_capacity;
       packet = Packet::parse(input)) {
    const std::string_view topic = PacketReader(packet.body).binary();
    if (topic.size() > static_cast<std::size_t>(room.end() - next)) return;
    keys.emplace_back(next, topic.size());
    next = std::ranges::transform(topic, next, [](char character) { return character == '/' ? '.' : character; }).out;
    input.remove_prefix(packet.size);
  }
}

}  // namespace

// No publish can remove an exchange or change a permission, so consecutive publishes share one exchange lookup.
[[gnu::flatten]] MaybeFailure Publishing::take_publishes(std::string_view& input, const Slice& slice) {
  const std::size_t largest = largest_publish(connection_.broker.limits());
  Exchange* exchange = nullptr;
  Packet packet = Packet::parse(input);
  KeyPrefetcher prefetcher;
  KeyRoom room;
  do {
    if (exchange != nullptr && is_retained_publish(packet))
      prefetcher.advance(exchange->kept_messages(), [&room, input](auto& keys) { guess_keys(input, room, keys); });
    input.remove_prefix(packet.size);
    if (auto refusal = take(packet, exchange)) return refusal;
    packet = Packet::parse(input);
  } while (packet.status == Packet::Status::complete && packet.type == PacketType::publish && packet.size <= largest &&
           !packet.has_padded_length && !slice.is_over() && !is_full() &&
           connection_.held_until <= connection_.broker.now() && connection_.may_publish(packet.size));
  return std::nullopt;
}

MaybeFailure Publishing::take(const Packet& packet, Exchange*& exchange) {
  Publish publish;
  if (auto refusal = publish.read(packet, connection_.dialect.version)) return refusal;
  if (auto refusal = publish.properties.has(PropertyId::topic_alias) ? resolve_alias(publish) : std::nullopt)
    return refusal;
  NameBuffer buffer;
  Envelope envelope{connection_.service.settings().exchange};
  if (auto refusal = key_of(publish.topic, buffer, envelope.routing_key)) return refusal;
  Session& session = *connection_.session;
  // The first copy's commit may still be on its way to the disk.
  if (publish.qos == 2 && session.received().contains(publish.id)) {
    await_sync(publish, Reason::success, {.needs_sync = true});
    return std::nullopt;
  }

  protocol::Table annotations;
  if (connection_.subscriptions.has_no_local()) [[unlikely]] {
    annotations = protocol::Table::build([&](protocol::FieldWriter& out) {
      out.name(annotation::origin).array([&] { out.text(session.client_id()); });
    });
    envelope.annotations = annotations.view();
  }
  MessagePtr message;
  if (auto refusal = connection_.service.maker().make(publish, envelope, message)) return refusal;
  const HostAccess& access = *connection_.access;
  if (const auto error =
          exchange == nullptr ? access.find_exchange_to_publish(envelope.exchange, exchange) : std::nullopt) {
    exchange = nullptr;
    if (error->code == protocol::ReplyCode::not_found) return failure_of(*error);
    return refuse(publish, failure_of(*error));
  }
  if (auto refusal = check_retain(publish, *exchange, connection_.dialect.version)) return refusal;

  // A refused message may be sent again, and at QoS 2 must not then reach the other queues twice.
  PublishResult result = publish_to(*exchange, message, {&access, &connection_.peer, 0, publish.qos == 2});
  count_publish(traffic_, result, false);
  if (result.refused) [[unlikely]]
    return refuse(publish, result);
  if (publish.qos == 2) {
    session.received().insert(publish.id);
    session.note_identifiers_changed();
    result.needs_sync |= session.is_persistent();
  }
  if (publish.qos > 0)
    await_sync(publish, result.is_taken() ? Reason::success : Reason::no_matching_subscribers, result);
  return std::nullopt;
}

[[gnu::noinline]] MaybeFailure Publishing::resolve_alias(Publish& publish) {
  const std::uint32_t alias = publish.properties.number(PropertyId::topic_alias).value_or(0);
  if (alias == 0 || alias > most_aliases)
    return failure(Reason::topic_alias_invalid, "topic alias {} is not from 1 to {}", alias, most_aliases);
  if (aliases_.size() < alias) aliases_.resize(alias);
  std::string& topic = aliases_[alias - 1];
  if (!publish.topic.empty()) topic = publish.topic;
  if (topic.empty()) return failure(Reason::protocol_error, "topic alias {} has not been set", alias);
  publish.topic = topic;
  return std::nullopt;
}

[[gnu::noinline]] MaybeFailure Publishing::refuse(const Publish& publish, const PublishResult& result) {
  VirtualHost& host = traffic_.host();
  if (result.over_limit) {
    host.quota().pacer.note_refusal(connection_.broker.now());
    connection_.held_until = host.quota().pacer.next_turn();
  }
  if (const protocol::MaybeError& error = host.router().error(); result.invalid && error)
    return refuse(publish, failure_of(*error, result.over_limit ? Reason::quota_exceeded : Reason::unspecified_error));
  if (publish.qos == 0) return std::nullopt;
  return refuse(publish, failure(Reason::quota_exceeded, "a queue that '{}' goes to is full", publish.topic));
}

// Where no answer can carry the refusal, only closing the connection shows it.
[[gnu::noinline]] MaybeFailure Publishing::refuse(const Publish& publish, Failure why) {
  if (publish.qos == 0 || connection_.dialect.version != Version::v5) return why;
  log::peer_warning("refusing a message from {}: {}", connection_.peer.address, why.cause);
  await_sync(publish, why.reason, {.refused = true});
  return std::nullopt;
}

void Publishing::await_sync(const Publish& publish, Reason reason, const PublishResult& result) {
  answers_.push_back({publish.qos == 1 ? PacketType::puback : PacketType::pubrec, {publish.id, reason}});
  record(result);
}

[[gnu::flatten]] void Publishing::answer(std::uint64_t first, std::uint64_t last, bool) {
  const auto end = answers_.begin() + static_cast<std::ptrdiff_t>(last - first + 1);
  protocol::Buffer& out = connection_.outbox.back();
  for (auto each = answers_.begin(); each != end; ++each)
    write_acknowledgement(out, connection_.dialect.version, each->type, each->content);
  answers_.erase(answers_.begin(), end);
  if (constexpr std::size_t capacity_kept = 512; answers_.empty() && answers_.capacity() > capacity_kept)
    answers_.shrink_to_fit();
  connection_.transport.wake();
}

// If a crash brought the identifier back after PUBCOMP, the next message to use it would be taken for a copy.
void Publishing::release(PacketId id) {
  const bool was_known = connection_.session->received().erase(id) > 0;
  if (was_known) connection_.session->note_identifiers_changed();
  connection_.hold_until_session_synced();
  write_acknowledgement(connection_.outbox.back(), connection_.dialect.version, PacketType::pubcomp,
                        {id, was_known ? Reason::success : Reason::packet_identifier_not_found});
}

}  // namespace leveret::mqtt
