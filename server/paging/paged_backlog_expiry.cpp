// Message expiry. Each page is one timer, so a queue with a single TTL needs no memory for each message's deadline.

#include "server/paging/paged_backlog.h"
#include "server/paging/paging_context.h"

namespace leveret {
namespace {

// Messages expire in deadline order until expiry runs this late. From then on, each read of a page expires all its
// messages that are this overdue, since strict order would read the page again for every message. The pages then go
// oldest first, so that messages with the same delay still keep their order.
constexpr Milliseconds strict_order_lateness{20};

// Bringing a page back to memory costs about as much as reading this many of its messages singly.
constexpr Slot reads_per_load = 4;

}  // namespace

void Page::on_due(TimePoint was_due) { list.expire(*this, was_due); }

void PagedBacklog::arm(Page& page, TimePoint deadline) {
  page_timers_.arm(page, deadline);
  deadline = std::max(deadline, paging_.scheduler.now());
  if (deadline < due()) paging_.scheduler.message_deadlines().arm(*this, deadline);
}

// After each page, a list that is behind re-arms its timer after the other due timers, so mass expiry in one queue does
// not delay expiry in another.
void PagedBacklog::on_due(TimePoint) {
  if (page_timers_.next_due() <= paging_.scheduler.now()) page_timers_.fire_next();
  paging_.scheduler.message_deadlines().arm(*this, std::max(page_timers_.next_due(), paging_.scheduler.now()));
}

void PagedBacklog::expire(Page& page, TimePoint was_due) {
  if (page.ready.empty()) return;
  if (was_due < catch_up_through_) return page_timers_.arm(page, catch_up_through_);
  unpack(page);
  Pager& pager = paging_.pager;
  if (page.messages.empty()) paging_.scheduler.count_work(paging_.limits.work_per_read);
  pager.load_deadlines(page);
  const TimePoint overdue = paging_.scheduler.now() - strict_order_lateness;
  if (page.messages.empty() && was_due > catch_up_through_ && was_due < overdue) {
    catch_up_through_ = overdue;
    return page_timers_.arm(page, overdue);
  }

  SlotSet expired;
  TimePoint next_deadline = never;
  for (Slot slot = page.ready.first(); slot != SlotSet::none; slot = page.ready.next(slot)) {
    if (page.deadline(slot) <= was_due) {
      expired.insert(slot);
    } else {
      next_deadline = std::min(next_deadline, page.deadline(slot));
      if (page.deadlines_in_order) break;
    }
  }
  page_timers_.arm(page, next_deadline);

  // Settling the last expired message may destroy the page.
  const bool scattered = !page.deadlines_in_order && expired.size() < reads_per_load;
  for (Slot slot = expired.first(); slot != SlotSet::none; slot = expired.next(slot)) {
    MessagePtr message = scattered ? pager.read_without_loading(page, slot) : pager.message(page, slot);
    settle(take(page, slot, message->body_size()));
    on_expired_(std::move(message));
  }
}

}  // namespace leveret
