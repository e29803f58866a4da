#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "server/queues/page.h"
#include "storage/page_format.h"

namespace leveret {

struct Services;

// Names a message that is out with a consumer. Valid until it is settled or put back, or its list is destroyed.
struct Receipt {
  Page* page = nullptr;
  std::uint32_t body_bytes = 0;
  Slot slot = 0;

  // How many times the message has been requeued.
  [[nodiscard]] std::uint32_t attempts() const { return slot < page->attempts.size() ? page->attempts[slot] : 0; }
};

struct Delivery {
  MessagePtr message;
  Receipt receipt;
  bool redelivered = false;
};

// One queue's messages, the highest lane first and then in order of arrival. Each is ready, or taken and not yet
// settled. Expires a ready message at its own deadline wherever it stands.
class MessageList final : private Timer {
 public:
  using ExpiryHandler = std::function<void(MessagePtr)>;

  // `on_expired` must not change the list.
  MessageList(Services& services, storage::Id queue_id, ExpiryHandler on_expired);
  MessageList(const MessageList&) = delete;
  MessageList& operator=(const MessageList&) = delete;
  ~MessageList();

  // These count only ready messages.
  [[nodiscard]] bool empty() const { return count_ == 0; }
  [[nodiscard]] std::uint64_t count() const { return count_; }
  [[nodiscard]] std::uint64_t body_bytes() const { return body_bytes_; }

  void push(const MessagePtr& message, bool durable, TimePoint deadline, Lane lane);
  // These two require a ready message.
  [[nodiscard]] bool first_is_overdue();
  [[nodiscard]] Delivery take_first();

  [[nodiscard]] MessagePtr message(const Receipt& receipt);
  void settle(const Receipt& receipt);
  // Both return the message to its place, and the first counts an attempt.
  void requeue(const Receipt& receipt);
  void put_back(const Receipt& receipt) { mark_ready(*receipt.page, receipt.slot, receipt.body_bytes); }

  // Discards the ready messages.
  void purge();
  // Discards all, taken ones too.
  void erase_all();
  // Pages must come in order.
  void restore(storage::Id page_id, const storage::PageState& state);

 private:
  friend struct Page;

  struct Earlier {
    bool operator()(const Page& left, const Page& right) const {
      return left.lane != right.lane ? left.lane > right.lane : left.id < right.id;
    }
  };

  Page& page_to_fill(Lane lane);
  Page& add_page(storage::Id id, Lane lane);
  void erase_page(Page& page);
  void free_page(Page& page);
  void mark_ready(Page& page, Slot slot, std::size_t body_bytes);
  Receipt take(Page& page, Slot slot, const Message& message);
  void arm(Page& page, TimePoint deadline);
  void on_due(TimePoint) override;
  void expire(Page& page, TimePoint was_due);

  Services& services_;
  storage::Id queue_id_;
  ExpiryHandler on_expired_;
  List<Page, InQueue> pages_;
  std::vector<Page*> filling_;  // Those not sealed: at most one in each lane.
  OrderedSet<Page, HasReady, Earlier> ready_pages_;
  Timers page_timers_;
  std::uint64_t count_ = 0;
  std::uint64_t body_bytes_ = 0;
};

}  // namespace leveret
