#include "server/amqp/channel/publishing.h"

#include "protocol/whole_publish.h"
#include "server/base/log.h"
#include "server/clients/key_prefetcher.h"
#include "server/clients/publish_batch.h"
#include "server/clients/publisher.h"

namespace leveret {
namespace {

using namespace protocol;

// The most memory that is reserved for a body before its bytes arrive.
constexpr std::size_t reserved_body_bytes = 4096;

void list_keys(std::string_view input, ChannelNumber channel, KeyPrefetcher::Keys& keys) {
  while (keys.size() < KeyPrefetcher::Keys::static_capacity) {
    const auto publish = WholePublish::parse(input, channel, input.size());
    if (!publish) return;
    keys.push_back(publish->routing_key);
    input.remove_prefix(publish->size);
  }
}

}  // namespace

MaybeError Publishing::handle(const BasicPublish& publish) {
  if (publish.immediate) return refuse(ReplyCode::not_implemented, "immediate=true");
  exchange_.assign(publish.exchange);
  routing_key_.assign(publish.routing_key);
  mandatory_ = publish.mandatory;
  expected_ = FrameType::header;
  return std::nullopt;
}

MaybeError Publishing::handle_header(std::string_view payload) {
  Reader reader(payload);
  const ContentHeader header = ContentHeader::read(reader);
  if (!reader.ok()) return refuse(ReplyCode::frame_error, "content header cannot be decoded: {}", reader.failure());
  if (header.class_id != basic_class) {
    return refuse(ReplyCode::unexpected_frame, "expected content header for class 60, got one for class {} instead",
                  header.class_id);
  }
  if (const std::size_t limit = context_.broker().limits().max_message_bytes; header.body_size > limit) {
    return refuse(ReplyCode::precondition_failed, "message size {} is larger than configured max size {}",
                  header.body_size, limit);
  }
  PublishedProperties properties;
  if (auto error = read_properties(reader.rest(), properties)) return error;
  builder_.start(properties.envelope(exchange_.view(), routing_key_.view()), properties.traits(), header.body_size,
                 reserved_body_bytes);
  expected_ = FrameType::body;
  return header.body_size == 0 ? finish() : std::nullopt;
}

MaybeError Publishing::handle_body(std::string_view payload) {
  if (payload.size() > builder_.missing_bytes()) {
    return refuse(ReplyCode::frame_error, "content body is {} bytes longer than its header declared",
                  payload.size() - builder_.missing_bytes());
  }
  builder_.append(payload);
  if (builder_.missing_bytes() > 0) return reserve(unfinished_bytes_, payload.size());
  release(unfinished_bytes_);
  return finish();
}

// Growing may copy the body, so it is done in large steps, whose pages take no memory until they are filled. Only one
// body of a connection grows so, which bounds the address space too.
std::span<char> Publishing::body_room(std::size_t payload_size) {
  const bool fits = expected_ == FrameType::body && payload_size <= builder_.missing_bytes() &&
                    context_.connection().unfinished_body_bytes + payload_size <= unfinished_limit();
  const bool is_alone = context_.connection().unfinished_body_bytes == unfinished_bytes_ + uncommitted_bytes_;
  return fits ? builder_.room(payload_size, is_alone ? 16 : 2) : std::span<char>();
}

void Publishing::fill_body(std::size_t count) {
  builder_.fill(count);
  std::ignore = reserve(unfinished_bytes_, count);
}

// The client counts it as a publish, so it is confirmed as one. Like basic.reject, it promises no sync.
MaybeError Publishing::take_rejection(std::string_view payload, Rejection& rejection) {
  expected_ = FrameType::method;
  if (auto error = rejection.read(routing_key_.view(), payload)) return error;
  if (confirms_) confirms_->record({});
  return std::nullopt;
}

// No publish can remove an exchange or change a permission, so consecutive publishes share one exchange lookup, and one
// check of identical properties. A publish that fails either is left for the frame-by-frame path to refuse.
[[gnu::flatten]] MaybeError Publishing::take_publishes(std::string_view& input, std::size_t max_payload,
                                                       const Slice& slice) {
  if (expected_ != FrameType::method || uncommitted_) return std::nullopt;

  ConnectionContext& connection = context_.connection();
  max_payload = std::min(max_payload, connection.broker.limits().max_message_bytes);
  Exchange* exchange = nullptr;
  PublishedProperties properties;
  std::string_view known_properties;
  KeyPrefetcher prefetcher;
  PublishBatch batch(context_.access(), context_.traffic(), !confirms_);
  while (!batch.empty() || (!slice.is_over() && !connection.outbox.is_overflowing() && !context_.is_paused())) {
    const auto publish = WholePublish::parse(input, context_.number(), max_payload);
    if (!publish) break;
    const bool is_first = exchange == nullptr;
    if ((is_first || !same_bytes(exchange->name(), publish->exchange)) &&
        context_.access().find_exchange_to_publish(publish->exchange, exchange))
      break;
    if ((is_first || !same_bytes(publish->properties, known_properties)) &&
        read_properties(publish->properties, properties))
      break;
    known_properties = publish->properties;
    const std::size_t bytes = ContentHeader::size + publish->properties.size() + publish->body.size();
    if (!connection.may_publish(bytes)) break;
    prefetcher.advance(exchange->kept_messages(),
                       [input, this](auto& keys) { list_keys(input, context_.number(), keys); });
    input.remove_prefix(publish->size);
    MessagePtr message = Message::create(properties.envelope(publish->exchange, publish->routing_key),
                                         properties.traits(), publish->body);
    connection.last_body_size = publish->body.size();
    if (batch.add(*exchange, publish->routing_key, message)) continue;
    if (auto error = accept(*exchange, message, publish->mandatory)) return error;
  }
  batch.flush();
  return std::nullopt;
}

MaybeError Publishing::handle(const ConfirmSelect& select) {
  if (uncommitted_) return refuse(ReplyCode::precondition_failed, "cannot switch from tx to confirm mode");
  if (!confirms_) confirms_.emplace(context_);
  if (!select.no_wait) context_.send(ConfirmSelectOk{});
  return std::nullopt;
}

MaybeError Publishing::begin_transactions() {
  if (confirms_) return refuse(ReplyCode::precondition_failed, "cannot switch from confirm to tx mode");
  if (!uncommitted_) uncommitted_.emplace();
  return std::nullopt;
}

MaybeError Publishing::check_room_to_commit() {
  if (!uncommitted_ || uncommitted_->empty()) return std::nullopt;
  const Message& first = *uncommitted_->front().message;
  Exchange* exchange = context_.host().find_exchange(first.exchange());
  MaybeError error = exchange != nullptr ? refuse_if_host_is_full(*exchange, first) : std::nullopt;
  if (error) hold_connection();
  return error;
}

// Routing waits until now so that a last value and its live subscribers get an update in the same step.
PublishResult Publishing::commit(const Uncommitted& publish) {
  const auto& [message, mandatory] = publish;
  const PublishResult result = route(context_.host().find_exchange(message->exchange()), message, mandatory);
  if (result.over_limit) hold_connection();
  return result;
}

std::deque<Publishing::Uncommitted> Publishing::take_uncommitted() {
  release(uncommitted_bytes_);
  return uncommitted_ ? std::exchange(*uncommitted_, {}) : std::deque<Uncommitted>();
}

void Publishing::roll_back() {
  if (uncommitted_count() == 0) return;
  context_.broker().jobs().run([unwanted = take_uncommitted()](Slice& slice) mutable {
    while (!unwanted.empty() && slice.take_step()) unwanted.pop_front();
    return unwanted.empty();
  });
}

MaybeError Publishing::reserve(std::size_t& account, std::size_t bytes) {
  account += bytes;
  const std::size_t limit = unfinished_limit();
  context_.connection().unfinished_body_bytes += bytes;
  if (context_.connection().unfinished_body_bytes <= limit) return std::nullopt;
  return refuse(ReplyCode::precondition_failed,
                "unfinished message bodies and transactions on this connection exceed the limit of {} bytes", limit);
}

MaybeError Publishing::finish() {
  expected_ = FrameType::method;
  const MessagePtr message = builder_.finish();
  context_.connection().last_body_size = message->body_size();
  Exchange* exchange = nullptr;
  if (auto error = context_.access().find_exchange_to_publish(message->exchange(), exchange)) return error;
  if (uncommitted_) {
    // A key that the user may not use must not wait for the commit, which it would leave half done.
    if (const HostAccess& access = context_.access(); access.has_topic_permissions()) {
      if (auto error = access.authorize_writes(*exchange, annotation::all_keys(*message))) return error;
    }
    uncommitted_->push_back({message, mandatory_});
    return reserve(uncommitted_bytes_, message->footprint());
  }
  return accept(*exchange, message, mandatory_);
}

MaybeError Publishing::accept(Exchange& exchange, const MessagePtr& message, bool mandatory) {
  const PublishResult result = route(&exchange, message, mandatory);
  if (result.invalid) [[unlikely]]
    return refuse_invalid(result);
  if (confirms_) confirms_->record(result);
  return std::nullopt;
}

[[gnu::noinline]] MaybeError Publishing::refuse_invalid(const PublishResult& result) {
  if (result.over_limit) hold_connection();
  const MaybeError& error = context_.host().router().error();
  if (!confirms_) return error;
  if (!result.forbidden || !error) {
    // A nack has no room for the cause.
    if (error) log::peer_warning("refusing a message from {}: {}", context_.connection().peer.address, error->cause());
    confirms_->record(result);
    return std::nullopt;
  }
  if (confirms_->unconfirmed() == 0) return error;
  // The earlier publishes are confirmed first, or their publisher would send them again.
  context_.fail_after_sync(*error, BasicPublish::id);
  return std::nullopt;
}

void Publishing::hold_connection() {
  RefusalPacer& pacer = context_.host().quota().pacer;
  pacer.note_refusal(context_.broker().now());
  context_.connection().held_until = pacer.next_turn();
}

PublishResult Publishing::route(Exchange* exchange, const MessagePtr& message, bool mandatory) {
  const Publisher publisher{&context_.access(), &context_.connection().peer, context_.number()};
  const PublishResult result = exchange != nullptr ? publish_to(*exchange, message, publisher) : PublishResult();
  count_publish(context_.traffic(), result, mandatory);
  if (mandatory && is_unroutable(result)) {
    constexpr ReplyCode code = ReplyCode::no_route;
    context_.send(
        BasicReturn{static_cast<std::uint16_t>(code), name_of(code), message->exchange(), message->routing_key()},
        message);
  }
  return result;
}

}  // namespace leveret
