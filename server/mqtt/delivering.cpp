#include "server/mqtt/delivering.h"

#include "server/clients/client_events.h"
#include "server/message/annotations.h"

namespace leveret::mqtt {
namespace {

// A page's deadline allows for the time that the message has waited.
std::uint32_t seconds_left(const Message& message, const DeliveryHandle& handle, TimePoint now) {
  Milliseconds left = message.expiration();
  if (handle.page != nullptr && handle.page->knows_deadlines())
    left = std::min(left, std::chrono::floor<Milliseconds>(handle.page->deadline(handle.slot) - now));
  return static_cast<std::uint32_t>(
      std::clamp<std::int64_t>(std::chrono::ceil<std::chrono::seconds>(left).count(), 0, UINT32_MAX));
}

}  // namespace

class Delivering::QueueConsumer final : public ClientConsumer, public ListHook<QueueConsumer> {
 public:
  // A shared subscription's consumer has its pattern and options. The session's own has an empty pattern.
  QueueConsumer(Delivering& owner, Queue& queue, bool acknowledges, std::string its_pattern = {},
                const SubscriptionOptions& its_options = {})
      : ClientConsumer(owner.connection_, owner.traffic_, queue, owner.connection_.session->client_id(),
                       {.acknowledges = acknowledges, .prefetch_count = static_cast<std::uint16_t>(owner.window_)}),
        pattern(std::move(its_pattern)),
        options(its_options),
        owner_(owner) {
    queue.add_consumer(*this);
    events::consumer_created(*this);
  }
  QueueConsumer(const QueueConsumer&) = delete;
  QueueConsumer& operator=(const QueueConsumer&) = delete;
  ~QueueConsumer() {
    if (!SetHook<Subscribed>::is_linked()) return;
    queue().remove_consumer(*this);
    events::consumer_deleted(*this);
  }

  const std::string pattern;
  const SubscriptionOptions options;

 private:
  bool has_room() override {
    if (owner_.may_send() && !owner_.connection_.outbox.is_congested()) return true;
    enlist(owner_.stalled_, *this);
    return false;
  }
  bool has_spare_room() override { return owner_.may_send() && owner_.connection_.outbox.has_spare_room(); }
  [[nodiscard]] bool has_prefetch_room() const override { return owner_.may_send(); }

  [[gnu::flatten]] void deliver(const MessagePtr& message, const DeliveryHandle& handle, bool redelivered) override {
    if (!owner_.deliver(*this, message, handle, redelivered) && acknowledges()) queue().acknowledge(handle);
  }

  void on_queue_deleted() override {
    events::consumer_deleted(*this);
    owner_.connection_.owner.close_soon(
        failure(Reason::administrative_action, "queue '{}' was deleted", queue().name()));
  }

  friend class Delivering;

  Delivering& owner_;
};

Delivering::Delivering(ConnectionContext& connection, TrafficCounter& traffic)
    : connection_(connection), traffic_(traffic), window_(std::min(connection.receive_maximum, most_in_flight)) {}

Delivering::~Delivering() = default;

void Delivering::consume(Queue& queue, bool acknowledges) {
  if (own_ && (own_->acknowledges() || !acknowledges)) return;
  own_.reset();
  own_ = std::make_unique<QueueConsumer>(*this, queue, acknowledges);
}

void Delivering::consume_share(Queue& queue, const Filter& filter, const SubscriptionOptions& options) {
  shared_[filter.share] = std::make_unique<QueueConsumer>(*this, queue, true, filter.pattern, options);
}

void Delivering::cancel_share(const std::string& share) { shared_.erase(share); }

void Delivering::start() {
  std::vector<Queue*> queues;
  if (own_) queues.push_back(&own_->queue());
  for (const auto& [share, consumer] : shared_) queues.push_back(&consumer->queue());
  to_resend_ = in_flight().resume(queues);
  std::ranges::reverse(to_resend_);
  set_paused(false);
}

void Delivering::set_paused(bool paused) {
  is_paused_ = paused;
  wake();
}

// A consumer that is woken sends nothing before the operation ends, so all are woken. The first takes the room, and
// stalls first again, so they rotate.
void Delivering::wake() {
  while (!to_resend_.empty() && sent_count_ < window_ && !connection_.outbox.is_congested()) {
    send_again(to_resend_.back());
    to_resend_.pop_back();
  }
  if (!may_send() || connection_.outbox.is_congested()) return;
  if (!stalled_.empty()) stalled_.push_back(take_first(stalled_));
  while (!stalled_.empty()) take_first(stalled_).wake();
}

std::string_view Delivering::match(const Message& message, const QueueConsumer* consumer, Match& match) const {
  const bool is_own =
      annotation::has(message, annotation::origin) &&
      (*annotation::list(message, annotation::origin).begin()).payload == connection_.session->client_id();
  const auto is_match = [&](std::string_view key) {
    if (consumer == nullptr || consumer->pattern.empty()) {
      connection_.subscriptions.match(key, is_own, match);
    } else if (matches(consumer->pattern, key)) {
      match.add(consumer->pattern, consumer->options, key, is_own);
    }
    return match.is_found;
  };
  if (is_match(message.routing_key()) || !annotation::has_extra_keys(message)) return message.routing_key();
  for (const std::string_view key : annotation::all_keys(message)) {
    if (is_match(key)) return key;
  }
  return message.routing_key();
}

// A QoS 2 delivery that a restart has requeued is completed even if the client has unsubscribed since.
bool Delivering::deliver(QueueConsumer& consumer, const MessagePtr& message, const DeliveryHandle& handle,
                         bool redelivered) {
  const Translation& translation = connection_.service.translator().translate(*message);
  Match found;
  NameBuffer buffer;
  PublishHeader header{connection_.dialect.version, topic_of(match(*message, &consumer, found), buffer)};
  const bool has_earlier_id = in_flight().earlier_id(handle) != 0;
  header.qos = has_earlier_id ? 2 : std::min(translation.qos, found.qos);
  header.retain = translation.is_replay || (found.retains_as_published && translation.was_retained);
  if (!(found.is_found || has_earlier_id) || !prepare(header, *message, handle, translation, found)) return false;

  consumer.count_delivery(*message, redelivered);
  if (header.qos > 0) {
    header.is_duplicate = has_earlier_id || (redelivered && header.qos == 1 && &consumer == own_.get());
    header.id = in_flight().add(
        {.qos = header.qos, .retain = header.retain, .is_sent = true, .queue = &consumer.queue(), .handle = handle});
    ++sent_count_;
  }
  if (header.qos == 2) [[unlikely]] {
    connection_.session->note_identifiers_changed();
    connection_.hold_until_session_synced();
  }
  send(header, message);
  return header.qos > 0;
}

bool Delivering::prepare(PublishHeader& header, const Message& message, const DeliveryHandle& handle,
                         const Translation& translation, const Match& match) {
  header.payload_size = translation.is_deletion ? 0 : message.body_size();
  header.properties = translation.properties.view();
  const bool expires = message.expiration() != Milliseconds::max();
  if (header.version == Version::v5 && (expires || !match.identifiers.empty())) {
    protocol::Buffer& properties = connection_.service.scratch();
    properties.clear();
    PropertyWriter out(properties);
    if (expires) out.number(PropertyId::message_expiry, seconds_left(message, handle, connection_.broker.now()));
    for (const std::uint32_t id : match.identifiers) out.variable_integer(PropertyId::subscription_identifier, id);
    properties.append(header.properties);
    header.properties = properties.view();
  }
  return !translation.is_withheld && !header.topic.empty() && header.remaining_length() <= largest_variable_integer &&
         header.packet_size() <= connection_.dialect.largest_packet;
}

// Only the delivery that fills the outbox ends the slice, so that one write can empty it before more is queued.
void Delivering::send(const PublishHeader& header, const MessagePtr& message) {
  Outbox& outbox = connection_.outbox;
  const bool was_congested = outbox.is_congested();
  if (header.payload_size < Outbox::large_body_bytes) [[likely]] {
    header.write(outbox.back(), message->body_start(header.payload_size));
  } else {
    header.write(outbox.back(), {});
    outbox.append_body(message);
  }
  if (!was_congested && outbox.is_congested()) connection_.broker.scheduler().end_slice();
}

// The client may have answered already, from what it remembers of the earlier connection.
void Delivering::send_again(PacketId id) {
  InFlight::Entry* entry = in_flight().find(id);
  if (entry == nullptr || entry->is_sent) return;
  entry->is_sent = true;
  ++sent_count_;
  if (entry->queue && !entry->queue->is_deleted()) {
    Queue& queue = *entry->queue;
    const MessagePtr message = queue.backlog().message(entry->handle);
    const auto share = std::ranges::find(shared_, &queue, [](const auto& each) { return &each.second->queue(); });
    Match found;
    NameBuffer buffer;
    const std::string_view key = match(*message, share != shared_.end() ? share->second.get() : nullptr, found);
    PublishHeader header{.version = connection_.dialect.version,
                         .topic = topic_of(key, buffer),
                         .qos = entry->qos,
                         .retain = entry->retain,
                         .is_duplicate = true,
                         .id = id};
    if (prepare(header, *message, entry->handle, connection_.service.translator().translate(*message), found)) {
      traffic_.count(Traffic::deliver, queue);
      traffic_.count(Traffic::redeliver, queue);
      return send(header, message);
    }
  }
  if (entry->qos == 1) {
    --sent_count_;
    return in_flight().erase(id);
  }
  in_flight().release(*entry);
  send_release(id);
}

// After PUBREL the client forgets the identifier, so a crash must no longer be able to bring the message back.
void Delivering::send_release(PacketId id, Reason reason) {
  if (reason == Reason::success) connection_.session->note_identifiers_changed();
  connection_.hold_until_session_synced();
  write_acknowledgement(connection_.outbox.back(), connection_.dialect.version, PacketType::pubrel, {id, reason});
}

// An answer to a delivery that is not in flight is no fault, since a restart forgets QoS 1 identifiers.
MaybeFailure Delivering::handle(PacketType type, const Acknowledgement& answer) {
  InFlight::Entry* entry = in_flight().find(answer.id);
  if (entry == nullptr && type == PacketType::pubrec && !is_error(answer.reason))
    send_release(answer.id, Reason::packet_identifier_not_found);
  if (entry == nullptr || entry->stage == InFlight::Stage::requeued) return std::nullopt;
  if ((type == PacketType::puback) != (entry->qos == 1) || (type == PacketType::pubcomp && entry->queue)) {
    return failure(Reason::protocol_error, "{} does not answer delivery {}, of QoS {}", name_of(type), answer.id,
                   entry->qos);
  }
  if (entry->queue) traffic_.count(Traffic::ack, *entry->queue);
  if (type == PacketType::pubrec && !is_error(answer.reason)) {
    if (!std::exchange(entry->is_sent, true)) ++sent_count_;
    in_flight().release(*entry);
    send_release(answer.id);
    return std::nullopt;
  }
  if (entry->qos == 2) connection_.session->note_identifiers_changed();
  if (entry->is_sent) --sent_count_;
  in_flight().erase(answer.id);
  return std::nullopt;
}

}  // namespace leveret::mqtt
