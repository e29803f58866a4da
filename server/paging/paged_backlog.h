#pragma once

#include <vector>

#include "server/paging/backlog.h"
#include "server/paging/unique_keys.h"
#include "server/paging/usage.h"

namespace leveret {

// A backlog in pages: the highest lane first, and then in order of arrival, or the reverse.
class PagedBacklog final : public Backlog, private Timer {
 public:
  enum class Kind : std::uint8_t { plain, newest_first, deduplicating };

  PagedBacklog(PagingContext& paging, Usage& usage, storage::Id queue_id, ExpiryHandler on_expired,
               Kind kind = Kind::plain);
  ~PagedBacklog() override;

  [[nodiscard]] TimePoint oldest_arrival() override;
  [[nodiscard]] bool may_expire() const override { return next_deadline() != never; }
  void push(const MessagePtr& message, bool durable, TimePoint deadline, Lane lane) override;
  [[nodiscard]] bool has_duplicate_of(const Message& message) const override {
    return unique_ && unique_->contains_key_of(message);
  }
  [[nodiscard]] bool first_is_overdue() override;
  [[nodiscard]] Delivery take_first() override { return take_from_end(newest_first_); }
  [[nodiscard]] Delivery take_for_overflow() override { return take_from_end(false); }
  bool peek(PeekCursor& cursor, const Viewer& view) override;
  [[nodiscard]] bool is_ready(const MessageId& id) override { return ready_page_of(id) != nullptr; }
  [[nodiscard]] std::optional<PeekedMessage> find(const MessageId& id) override;
  void remove(const MessageId& id) override;
  [[nodiscard]] MessagePtr message(const DeliveryHandle& handle) override;
  void settle(const DeliveryHandle& handle) override;
  void requeue(const DeliveryHandle& handle) override;
  [[nodiscard]] std::uint64_t start_purge() override;
  [[nodiscard]] bool purge(std::uint64_t mark, Slice& slice) override;
  void erase_all() override;
  Page& restore(storage::Id page_id, const storage::PageState& state) override;

  // Discards one page, including its taken messages. Returns false if there is no page.
  bool erase_first_page();

  // Returns the message to its place, and counts no attempt.
  void put_back(const DeliveryHandle& handle) { mark_ready(*handle.page, handle.slot, handle.body_bytes); }
  // Counts an attempt without putting the message back.
  void count_attempt(const DeliveryHandle& handle);
  // Requires that the message in `slot` is ready.
  DeliveryHandle take(Page& page, Slot slot, std::size_t body_bytes);
  [[nodiscard]] PeekedMessage peek_at(Page& page, Slot slot);
  // Replaces the page with a PackedPage if nothing would be lost by that, and then destroys it.
  void pack_if_cold(Page& page);
  // No ready message expires before this.
  [[nodiscard]] TimePoint next_deadline() const { return page_timers_.next_due(); }

 private:
  friend struct Page;

  struct Earlier {
    bool operator()(const Page& left, const Page& right) const {
      return (*this)(left, MessageId{right.lane, right.id});
    }
    bool operator()(const Page& left, const MessageId& right) const {
      return left.lane != right.lane ? left.lane > right.lane : left.id < right.number;
    }
  };

  void unpack(Page& page) {
    if (!page.packed.empty()) [[unlikely]]
      unpack_pages(page, false);
  }
  // Pages that are only being looked at are packed again at the next commit, unless they are read by then.
  void unpack_pages(Page& first, bool is_peek);
  // Returns the page that `id` is in or is packed behind, if that page has packed ones. Otherwise returns null.
  [[nodiscard]] Page* packing_page_of(const MessageId& id);
  // Returns the last message, in delivery order, of the page and those packed behind it.
  [[nodiscard]] MessageId last_of_packed(const Page& page) const;

  [[nodiscard]] Page* ready_page_of(const MessageId& id);
  // Returns the first page, in delivery order, that has a ready message after the cursor, or null.
  [[nodiscard]] Page* page_after(const PeekCursor& cursor);
  [[nodiscard]] Slot slot_after(const Page& page, const PeekCursor& cursor) const;
  [[nodiscard]] Page& page_at_end(bool newest) {
    if (!newest) return *ready_pages_.begin();
    unpack(*ready_pages_.rbegin());
    return *ready_pages_.rbegin();
  }
  [[nodiscard]] Delivery take_from_end(bool newest);
  Page& page_to_fill(Lane lane);
  Page& add_page(storage::Id id, Lane lane, TimePoint first_arrival);
  void discard_page(Page& page);
  void erase_page(Page& page);
  void free_page(Page& page);
  void mark_ready(Page& page, Slot slot, std::size_t body_bytes);

  void arm(Page& page, TimePoint deadline);
  void on_due(TimePoint) override;
  void expire(Page& page, TimePoint was_due);

  PagingContext& paging_;
  Usage& usage_;  // Counts the live messages.
  storage::Id queue_id_;
  ExpiryHandler on_expired_;
  bool newest_first_;
  std::unique_ptr<UniqueKeys> unique_;  // Null unless the list deduplicates.
  OrderedSet<Page, InQueue, Earlier> pages_;
  std::vector<Page*> filling_;  // The pages that are not sealed: at most one in each lane.
  OrderedSet<Page, HasReady, Earlier> ready_pages_;
  Timers page_timers_;
  TimePoint catch_up_through_;  // Messages that were due before this expire as if they were due at it.
};

}  // namespace leveret
