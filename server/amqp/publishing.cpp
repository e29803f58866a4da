#include "server/amqp/publishing.h"

#include "server/amqp/extra_keys.h"

namespace leveret {
namespace {

using namespace protocol;

// As much of a body as is given room before its bytes come.
constexpr std::size_t reserved_body_bytes = 4096;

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
  Envelope envelope{exchange_.view(), routing_key_.view(), reader.rest(), {}};
  const Properties properties = Properties::read(reader);
  if (!reader.ok()) return refuse(ReplyCode::frame_error, "content header cannot be decoded: {}", reader.failure());
  if (header.class_id != basic_class) {
    return refuse(ReplyCode::unexpected_frame, "expected content header for class 60, got one for class {} instead",
                  header.class_id);
  }
  if (const std::size_t limit = scope_.services().limits.max_message_bytes; header.body_size > limit) {
    return refuse(ReplyCode::precondition_failed, "message size {} is larger than configured max size {}",
                  header.body_size, limit);
  }
  const auto traits = MessageTraits::of(properties);
  if (!traits) {
    return refuse(ReplyCode::precondition_failed,
                  "invalid expiration '{}': expected a whole number of milliseconds, zero or more",
                  properties[Property::expiration]);
  }

  if (properties.headers().empty()) {
    builder_.start(envelope, *traits, header.body_size, reserved_body_bytes);
  } else {
    ExtraKeys extra_keys;
    if (auto error = extra_keys.apply(properties, envelope)) return error;
    builder_.start(envelope, *traits, header.body_size, reserved_body_bytes);
  }
  expected_ = FrameType::body;
  return header.body_size == 0 ? route() : std::nullopt;
}

MaybeError Publishing::handle_body(std::string_view payload) {
  if (payload.size() > builder_.missing_bytes()) {
    return refuse(ReplyCode::frame_error, "content body is {} bytes longer than its header declared",
                  payload.size() - builder_.missing_bytes());
  }
  builder_.append(payload);
  std::size_t& connection_total = scope_.client().unfinished_body_bytes;
  if (builder_.missing_bytes() == 0) {
    connection_total -= std::exchange(unfinished_bytes_, 0);
    return route();
  }
  unfinished_bytes_ += payload.size();
  connection_total += payload.size();
  const Limits& limits = scope_.services().limits;
  if (const std::size_t limit = limits.max_message_bytes + limits.unfinished_body_bytes; connection_total > limit) {
    return refuse(ReplyCode::precondition_failed,
                  "unfinished message bodies on this connection exceed the limit of {} bytes", limit);
  }
  return std::nullopt;
}

MaybeError Publishing::handle(const ConfirmSelect& select) {
  if (!confirms_) confirms_.emplace(scope_);
  if (!select.no_wait) scope_.send(ConfirmSelectOk{});
  return std::nullopt;
}

MaybeError Publishing::route() {
  expected_ = FrameType::method;
  const MessagePtr message = builder_.finish();
  Exchange* exchange = nullptr;
  if (auto error = scope_.find_exchange(message->exchange(), exchange)) return error;
  if (exchange->definition().internal) {
    return refuse(ReplyCode::access_refused, "cannot publish to internal {}",
                  scope_.host().describe("exchange", exchange->name()));
  }

  PublishResult result = scope_.host().router().publish(*exchange, message);
  // A message that is dead-lettered as it arrives is confirmed when it is safe where it went.
  result.needs_sync |= scope_.services().followups.run();
  if (mandatory_ && !result.routed) {
    constexpr ReplyCode code = ReplyCode::no_route;
    scope_.send(
        BasicReturn{static_cast<std::uint16_t>(code), name_of(code), message->exchange(), message->routing_key()},
        message);
  }
  if (confirms_) confirms_->record(result);
  return std::nullopt;
}

}  // namespace leveret
