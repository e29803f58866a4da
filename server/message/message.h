#pragma once

#include <algorithm>
#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <cassert>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "protocol/properties.h"
#include "server/base/clock.h"
#include "server/message/message_memory.h"
#include "storage/key.h"

namespace leveret {

// Everything in a message but its body.
struct Envelope {
  std::string_view exchange;
  std::string_view routing_key;
  std::string_view properties;      // Validated, as they go on the wire.
  protocol::TableView annotations;  // Never sent to a client; see annotations.h.

  // Reads the start of a message's image.
  [[nodiscard]] static Envelope read(protocol::Reader& image) {
    return {image.short_string(), image.short_string(), image.long_string(), protocol::TableView(image.long_string())};
  }
};

// What the broker acts on in a message's properties, decoded once.
struct MessageTraits {
  Milliseconds expiration = Milliseconds::max();
  bool persistent = false;
  std::uint8_t priority = 0;

  // Returns nullopt if the expiration is not a whole number of milliseconds, zero or more.
  [[nodiscard]] static std::optional<MessageTraits> of(const protocol::Properties& properties);
};

class Message;
using MessagePtr = boost::intrusive_ptr<const Message>;

// Fills in the body of a message that has been read from the disk only in part.
class BodyReader {
 public:
  virtual void read_body(const Message& owner, std::size_t count) = 0;

 protected:
  ~BodyReader() = default;
};

// One immutable allocation that queues share: this object, then the image. The image is also the stored form:
//   short string exchange, short string routing key, long string properties, long string annotations, body
// A message that is made from another with a large body shares that body, and has a pointer in its place.
// Belongs to the broker thread.
class Message {
 public:
  [[nodiscard]] static MessagePtr create(const Envelope& envelope, const MessageTraits& traits, std::string_view body);
  // Returns a message with the body of `original` and a new envelope.
  [[nodiscard]] static MessagePtr with_body_of(const Message& original, const Envelope& envelope,
                                               const MessageTraits& traits);
  // These two throw storage::Error if the bytes are not a message's.
  [[nodiscard]] static MessagePtr from_stored(const Envelope& envelope, std::string_view body);
  [[nodiscard]] static MessagePtr from_image(std::string_view image);

  // A body of this size or more is never copied.
  static constexpr std::size_t shared_body_bytes = 64U << 10U;
  [[nodiscard]] bool shares_body() const { return shares_body_; }

  // Requires that shares_body() is false.
  [[nodiscard]] std::string_view image() const {
    assert(!shares_body_);
    return {bytes(), image_size()};
  }
  // Returns a copy of the image, even if the body is shared.
  [[nodiscard]] std::string whole_image() const { return std::string(envelope_image()).append(body()); }
  [[nodiscard]] std::size_t image_size() const { return body_offset() + body_size_; }
  // Returns the part of the image that comes before the body.
  [[nodiscard]] std::string_view envelope_image() const { return {bytes(), body_offset()}; }
  [[nodiscard]] Envelope envelope() const { return {exchange(), routing_key(), properties(), annotations()}; }
  // The exchange and the routing key, as they go on the wire.
  [[nodiscard]] std::string_view address() const { return {bytes(), key_offset() + key_size_}; }
  [[nodiscard]] std::string_view exchange() const { return {bytes() + 1, exchange_size_}; }
  [[nodiscard]] std::string_view routing_key() const { return {bytes() + key_offset(), key_size_}; }
  [[nodiscard]] std::string_view properties() const { return {bytes() + properties_offset(), properties_size_}; }
  [[nodiscard]] protocol::TableView annotations() const {
    return protocol::TableView({bytes() + annotations_offset(), annotations_size_});
  }
  // Returns false only if the message has no annotation of that name, which spares a search.
  [[nodiscard]] bool may_have_annotation(std::string_view name) const {
    return (annotation_marks_ & mark_of(name)) != 0;
  }
  [[nodiscard]] std::size_t body_size() const { return body_size_; }
  // A shared body may still be on disk. body() and body_start() read as much of it as they return.
  [[nodiscard]] std::string_view body() const { return body_start(body_size_); }
  [[nodiscard]] std::string_view body_start(std::size_t count) const {
    count = std::min<std::size_t>(count, body_size_);
    if (shares_body_) [[unlikely]]
      return shared_body_start(count);
    return {bytes() + body_offset(), count};
  }
  [[nodiscard]] bool has_same_body(const Message& other) const;

  [[nodiscard]] MessagePtr with_properties(std::string_view properties) const {
    return with_body_of(*this, {exchange(), routing_key(), properties, annotations()}, traits());
  }

  [[nodiscard]] bool persistent() const { return persistent_; }
  [[nodiscard]] std::uint8_t priority() const { return priority_; }
  // Returns Milliseconds::max() if the message has no expiration.
  [[nodiscard]] Milliseconds expiration() const { return expiration_; }
  [[nodiscard]] MessageTraits traits() const { return {expiration_, persistent_, priority_}; }
  // Returns the memory that the message takes, including the allocator's overhead and one pointer to it.
  [[nodiscard]] std::size_t footprint() const { return sizeof(Message) + image_size() + 24; }

 private:
  friend class MessageBuilder;
  friend class LargeMessages;

  struct Free {
    void operator()(Message* message) const { std::free(message); }
  };
  using Owned = std::unique_ptr<Message, Free>;

  struct SharedBody {
    const Message* owner;  // The message that contains the body. The sharing message keeps a reference to it.
    BodyReader* reader;    // Null if the owner's body has always been fully in memory.
  };

  Message() = default;
  [[nodiscard]] static Owned allocate(std::size_t image_size);
  // Calls `fill` until the envelope is complete. `fill` writes more of the image, and returns the total written so far.
  [[nodiscard]] static MessagePtr from_image(std::size_t size, const std::function<std::size_t(std::span<char>)>& fill);
  [[nodiscard]] static MessagePtr sharing(SharedBody body, const Envelope& envelope, const MessageTraits& traits);
  [[nodiscard]] SharedBody shared_body() const;
  [[nodiscard]] const Message& body_owner() const { return shares_body_ ? *shared_body().owner : *this; }
  [[nodiscard]] std::string_view shared_body_start(std::size_t count) const;
  void free_with_shared_body() const;
  void set_layout(const Envelope& envelope, const MessageTraits& traits);

  [[nodiscard]] static constexpr std::uint32_t mark_of(std::string_view annotation) {
    return annotation.empty() ? 1U : 1U << static_cast<std::uint8_t>(annotation.front()) % 32U;
  }
  [[nodiscard]] const char* bytes() const { return reinterpret_cast<const char*>(this + 1); }
  [[nodiscard]] char* bytes() { return reinterpret_cast<char*>(this + 1); }
  [[nodiscard]] std::size_t key_offset() const { return std::size_t{2} + exchange_size_; }
  [[nodiscard]] std::size_t properties_offset() const { return key_offset() + key_size_ + 4; }
  [[nodiscard]] std::size_t annotations_offset() const { return properties_offset() + properties_size_ + 4; }
  [[nodiscard]] std::size_t body_offset() const { return annotations_offset() + annotations_size_; }

  friend void intrusive_ptr_add_ref(const Message* message) { ++message->references_; }
  friend void intrusive_ptr_release(const Message* message) {
    if (--message->references_ > 0) return;
    if (message->shares_body_) [[unlikely]]
      return message->free_with_shared_body();
    memory.give_back(const_cast<Message*>(message), sizeof(Message) + message->image_size());
  }

  static constinit inline thread_local MessageMemory memory;

  mutable std::uint32_t references_ = 0;
  std::uint32_t properties_size_ = 0;
  std::uint32_t annotations_size_ = 0;
  std::uint32_t body_size_ = 0;
  std::uint32_t annotation_marks_ = 0;
  std::uint8_t exchange_size_ = 0;
  std::uint8_t key_size_ = 0;
  bool persistent_ : 1 = false;
  bool shares_body_ : 1 = false;
  std::uint8_t priority_ = 0;
  Milliseconds expiration_{};
  mutable storage::Id blob_ = 0;  // The blob in which a large message was last stored.
};

// Assembles a message whose body comes in pieces. Memory grows with the bytes received, not the size declared.
class MessageBuilder {
 public:
  // Allocates room for at most `reserved` bytes of the body at first.
  void start(const Envelope& envelope, const MessageTraits& traits, std::size_t body_size, std::size_t reserved);
  [[nodiscard]] std::size_t missing_bytes() const { return expected_ - message_->body_size_; }
  // Returns where the next `count` bytes go, which must be no more than missing_bytes(). Call fill() when they are
  // there.
  // If the message must grow, it takes at most `growth` times what it needs.
  [[nodiscard]] std::span<char> room(std::size_t count, std::size_t growth = 2);
  void fill(std::size_t count) { message_->body_size_ += static_cast<std::uint32_t>(count); }
  void append(std::string_view piece) {
    protocol::Writer(room(piece.size()).data()).bytes(piece);
    fill(piece.size());
  }
  [[nodiscard]] MessagePtr finish() { return message_.release(); }

 private:
  Message::Owned message_;
  std::size_t expected_ = 0;
  std::size_t capacity_ = 0;
};

}  // namespace leveret
