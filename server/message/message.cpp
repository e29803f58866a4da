#include "server/message/message.h"

#include <algorithm>
#include <cassert>
#include <cstring>
#include <new>

#include "common/numbers.h"
#include "storage/error.h"

namespace leveret {
namespace {

std::size_t encoded_size(const Envelope& envelope) {
  return 1 + envelope.exchange.size() + 1 + envelope.routing_key.size() + 4 + envelope.properties.size() + 4 +
         envelope.annotations.bytes().size();
}

protocol::Writer write_envelope(char* image, const Envelope& envelope) {
  return protocol::Writer(image)
      .short_string(envelope.exchange)
      .short_string(envelope.routing_key)
      .long_string(envelope.properties)
      .long_string(envelope.annotations.bytes());
}

}  // namespace

std::optional<MessageTraits> MessageTraits::of(const protocol::Properties& properties) {
  MessageTraits traits{.persistent = properties.persistent(), .priority = properties.priority()};
  if (properties.has(protocol::Property::expiration)) {
    std::string_view text = properties[protocol::Property::expiration];
    if (text.starts_with('+')) text.remove_prefix(1);
    const Milliseconds::rep count = parse_number<Milliseconds::rep>(text).value_or(-1);
    if (count < 0) return std::nullopt;
    traits.expiration = Milliseconds(count);
  }
  return traits;
}

[[gnu::flatten]] MessagePtr Message::create(const Envelope& envelope, const MessageTraits& traits,
                                            std::string_view body) {
  Owned message = allocate(encoded_size(envelope) + body.size());
  message->set_layout(envelope, traits);
  message->body_size_ = static_cast<std::uint32_t>(body.size());
  write_envelope(message->bytes(), envelope).bytes(body);
  return message.release();
}

MessagePtr Message::with_body_of(const Message& original, const Envelope& envelope, const MessageTraits& traits) {
  if (original.shares_body_) return sharing(original.shared_body(), envelope, traits);
  if (original.body_size_ >= shared_body_bytes) return sharing({&original, nullptr}, envelope, traits);
  return create(envelope, traits, original.body());
}

[[gnu::noinline]] MessagePtr Message::sharing(SharedBody body, const Envelope& envelope, const MessageTraits& traits) {
  Owned message = allocate(encoded_size(envelope) + sizeof body);
  message->set_layout(envelope, traits);
  message->body_size_ = body.owner->body_size_;
  message->shares_body_ = true;
  write_envelope(message->bytes(), envelope);
  std::memcpy(message->bytes() + message->body_offset(), &body, sizeof body);
  intrusive_ptr_add_ref(body.owner);
  return message.release();
}

Message::SharedBody Message::shared_body() const {
  SharedBody body{};
  std::memcpy(&body, bytes() + body_offset(), sizeof body);
  return body;
}

[[gnu::noinline]] std::string_view Message::shared_body_start(std::size_t count) const {
  const auto [owner, reader] = shared_body();
  if (reader != nullptr) reader->read_body(*owner, count);
  return {owner->bytes() + owner->body_offset(), count};
}

[[gnu::noinline]] void Message::free_with_shared_body() const {
  intrusive_ptr_release(shared_body().owner);
  memory.give_back(const_cast<Message*>(this), sizeof(Message) + body_offset() + sizeof(SharedBody));
}

bool Message::has_same_body(const Message& other) const {
  return body_size_ == other.body_size_ && (&body_owner() == &other.body_owner() || body() == other.body());
}

MessagePtr Message::from_stored(const Envelope& envelope, std::string_view body) {
  const auto traits = MessageTraits::of(protocol::Properties::of(envelope.properties));
  if (!traits || envelope.routing_key.size() > protocol::max_short_string)
    throw storage::Error("a stored message is malformed");
  return create(envelope, *traits, body);
}

MessagePtr Message::from_image(std::string_view image) {
  return from_image(image.size(), [&](std::span<char> out) { return image.copy(out.data(), out.size()); });
}

MessagePtr Message::from_image(std::size_t size, const std::function<std::size_t(std::span<char>)>& fill) {
  Owned message = allocate(size);
  for (std::size_t filled = 0; filled < size;) {
    filled = fill({message->bytes(), size});
    protocol::Reader reader({message->bytes(), filled});
    const Envelope envelope = Envelope::read(reader);
    if (!reader.ok()) continue;
    const auto traits = MessageTraits::of(protocol::Properties::of(envelope.properties));
    if (!traits) break;

    message->set_layout(envelope, *traits);
    message->body_size_ = static_cast<std::uint32_t>(size - message->body_offset());
    return message.release();
  }
  throw storage::Error("a stored message is malformed");
}

Message::Owned Message::allocate(std::size_t image_size) {
  return Owned(new (memory.take(sizeof(Message) + image_size)) Message);
}

void Message::set_layout(const Envelope& envelope, const MessageTraits& traits) {
  exchange_size_ = static_cast<std::uint8_t>(envelope.exchange.size());
  key_size_ = static_cast<std::uint8_t>(envelope.routing_key.size());
  properties_size_ = static_cast<std::uint32_t>(envelope.properties.size());
  annotations_size_ = static_cast<std::uint32_t>(envelope.annotations.bytes().size());
  persistent_ = traits.persistent;
  priority_ = traits.priority;
  expiration_ = traits.expiration;
  if (envelope.annotations.empty()) return;
  for (const protocol::Field& field : envelope.annotations) annotation_marks_ |= mark_of(field.name);
}

void MessageBuilder::start(const Envelope& envelope, const MessageTraits& traits, std::size_t body_size,
                           std::size_t reserved) {
  expected_ = body_size;
  capacity_ = std::min(body_size, reserved);
  message_ = Message::allocate(encoded_size(envelope) + capacity_);
  message_->set_layout(envelope, traits);
  write_envelope(message_->bytes(), envelope);
}

std::span<char> MessageBuilder::room(std::size_t count, std::size_t growth) {
  assert(count <= missing_bytes());
  const std::size_t needed = message_->body_size_ + count;
  if (needed > capacity_) {
    capacity_ = std::min(expected_, growth * needed);
    const std::size_t size = MessageMemory::block_size(sizeof(Message) + message_->body_offset() + capacity_);
    void* larger = std::realloc(message_.get(), size);
    if (larger == nullptr) throw std::bad_alloc();
    std::ignore = message_.release();
    message_.reset(static_cast<Message*>(larger));
  }
  return {message_->bytes() + message_->image_size(), count};
}

}  // namespace leveret
