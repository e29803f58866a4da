#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "server/base/slice.h"
#include "server/paging/page.h"
#include "storage/page_format.h"

namespace leveret {

struct PagingContext;

// Names a message that is out with a consumer. Valid until it is settled or put back, or its backlog is destroyed.
struct DeliveryHandle {
  Page* page = nullptr;
  std::uint32_t body_bytes = 0;
  Slot slot = 0;

  // How many times the message has been requeued.
  [[nodiscard]] std::uint32_t attempts() const { return slot < page->attempts.size() ? page->attempts[slot] : 0; }
  [[nodiscard]] std::uint32_t attempts_after_requeue() const { return std::max(attempts(), attempts() + 1); }
};

struct Delivery {
  MessagePtr message;
  DeliveryHandle handle;
  bool redelivered = false;
};

// Names a message for as long as it stays in its backlog.
struct MessageId {
  Lane lane = 0;
  std::uint64_t number = 0;
  Slot slot = 0;

  bool operator==(const MessageId&) const = default;
};

// A message, seen without being taken.
struct PeekedMessage {
  MessageId id;
  MessagePtr message;
  std::uint32_t attempts = 0;
  TimePoint deadline = never;
  TimePoint due = never;  // When the message will be ready, if it is not ready now.
};

// How far a peek has got. It stays valid while messages come and go.
struct PeekCursor {
  std::uint64_t to_skip = 0;        // How many messages to skip before showing any.
  std::optional<MessageId> last{};  // The last message shown or skipped.
  TimePoint last_due{};             // The `due` of that message, for peeks that go in order of `due`.
};

// One queue's messages. Each is ready, or taken and not yet settled. A ready message expires at its own deadline,
// wherever it is in the queue.
class Backlog {
 public:
  // Must not change the backlog.
  using ExpiryHandler = std::function<void(MessagePtr)>;
  // Must not change the backlog. Returns false to stop the peek.
  using Viewer = std::function<bool(PeekedMessage)>;

  Backlog() = default;
  Backlog(const Backlog&) = delete;
  Backlog& operator=(const Backlog&) = delete;
  virtual ~Backlog() = default;

  // These count only ready messages.
  [[nodiscard]] bool empty() const { return count_ == 0; }
  [[nodiscard]] std::uint64_t count() const { return count_; }
  [[nodiscard]] std::uint64_t body_bytes() const { return body_bytes_; }

  // Returns when the message that has been here longest arrived, or `never`.
  [[nodiscard]] virtual TimePoint oldest_arrival() = 0;

  // Returns false if no ready message will expire.
  [[nodiscard]] virtual bool may_expire() const { return true; }

  virtual void push(const MessagePtr& message, bool durable, TimePoint deadline, Lane lane) = 0;
  // Returns the body size of the ready message that pushing this message would replace, if any.
  [[nodiscard]] virtual std::optional<std::uint64_t> would_replace(const Message& /*message*/) const {
    return std::nullopt;
  }
  // Returns that message itself, or null.
  [[nodiscard]] virtual MessagePtr replaced_by(const Message& /*message*/) { return nullptr; }
  // Returns whether the backlog contains a duplicate of the message, ready or not.
  [[nodiscard]] virtual bool has_duplicate_of(const Message& /*message*/) const { return false; }
  // Called when a message has passed through the queue without being pushed.
  virtual void note_bypass(const Message& /*message*/) {}

  // first_is_overdue(), take_first() and take_for_overflow() require a ready message.
  [[nodiscard]] virtual bool first_is_overdue() = 0;
  [[nodiscard]] virtual Delivery take_first() = 0;
  // Takes the message to drop when the queue is over its limit.
  [[nodiscard]] virtual Delivery take_for_overflow() { return take_first(); }
  // Shows the ready messages after the cursor, in order, and advances the cursor. Returns true at the end of the
  // backlog, and false if the viewer stopped the peek or `most_steps_skipped` was reached.
  virtual bool peek(PeekCursor& cursor, const Viewer& view) = 0;
  static constexpr std::size_t most_steps_skipped = 2048;
  // Reads nothing from the disk.
  [[nodiscard]] virtual bool is_ready(const MessageId& id) = 0;
  // Returns the message if it is ready, and nullopt otherwise.
  [[nodiscard]] virtual std::optional<PeekedMessage> find(const MessageId& id) = 0;
  // Requires that the message is ready.
  virtual void remove(const MessageId& id) = 0;

  [[nodiscard]] virtual MessagePtr message(const DeliveryHandle& handle) = 0;
  // Returns whether a newer message has replaced the taken message, in which case a requeue drops it.
  [[nodiscard]] virtual bool is_superseded(const DeliveryHandle& /*handle*/) const { return false; }
  virtual void settle(const DeliveryHandle& handle) = 0;
  // Returns the message to its place, and counts an attempt.
  virtual void requeue(const DeliveryHandle& handle) = 0;

  // Returns a mark that separates the current messages from later ones.
  [[nodiscard]] virtual std::uint64_t start_purge() = 0;
  // Discards the ready messages from before the mark. Returns false if the slice ended first.
  [[nodiscard]] virtual bool purge(std::uint64_t mark, Slice& slice) = 0;
  // Discards every message, including those that are taken.
  virtual void erase_all() = 0;

  // Recovery calls recover() once, and then restore() with each of the queue's stored pages in order.
  virtual void recover() {}
  virtual Page& restore(storage::Id page_id, const storage::PageState& state) = 0;

 protected:
  std::uint64_t count_ = 0;
  std::uint64_t body_bytes_ = 0;
};

}  // namespace leveret
