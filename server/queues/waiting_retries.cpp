#include "server/queues/waiting_retries.h"

#include <algorithm>
#include <map>

#include "server/base/slice.h"
#include "server/paging/paged_backlog.h"
#include "server/queues/queue.h"

namespace leveret {

WaitingRetries::WaitingRetries(Queue& queue) : queue_(queue), scheduler_(queue.host().paging().scheduler) {}

void WaitingRetries::add(const DeliveryHandle& handle, Milliseconds wait) {
  Page& page = *handle.page;
  page.list.count_attempt(handle);
  queue_.host().paging().pager.load_deadlines(page);
  const TimePoint time = std::min(deadline_after(scheduler_.now(), wait), page.deadline(handle.slot));
  insert(page, {to_stored(time), handle.body_bytes, handle.slot});
}

void WaitingRetries::restore(Page& page, std::span<const storage::RetryWait> waits) {
  for (const storage::RetryWait& wait : waits) {
    if (!page.ready.contains(wait.slot)) throw storage::Error("a stored page has a retry of a message that it lacks");
    page.list.take(page, wait.slot, wait.body_bytes);
    insert(page, wait);
  }
}

// Merges the pages' sorted lists. A page joins the merge only when its soonest retry is the next in order.
bool WaitingRetries::peek(PeekCursor& cursor, const Backlog::Viewer& view) {
  using Place = std::tuple<std::uint64_t, storage::Id, Slot>;
  const auto place_of = [](const PageRetries& waits, const storage::RetryWait& wait) {
    return Place(wait.due, waits.page.id, wait.slot);
  };
  const Place start = cursor.last ? Place(to_stored(cursor.last_due), cursor.last->number, cursor.last->slot) : Place();
  std::map<Place, std::pair<PageRetries*, std::size_t>> heads;
  const auto offer = [&](PageRetries& waits, std::size_t left) {
    if (left > 0) heads.emplace(place_of(waits, waits.latest_first[left - 1]), std::pair(&waits, left - 1));
  };

  std::size_t skipped = 0;
  for (auto next = pages_.begin(); next != pages_.end() || !heads.empty();) {
    if (next != pages_.end() && (heads.empty() || place_of(*next, soonest(*next)) < heads.begin()->first)) {
      const auto is_ahead = [&](const storage::RetryWait& wait) { return place_of(*next, wait) > start; };
      const auto& waits = next->latest_first;
      if (is_ahead(waits.front()))
        offer(*next, static_cast<std::size_t>(std::ranges::partition_point(waits, is_ahead) - waits.begin()));
      ++next;
      continue;
    }
    const auto [waits, position] = heads.extract(heads.begin()).mapped();
    offer(*waits, position);
    const storage::RetryWait& wait = waits->latest_first[position];
    cursor.last = {waits->page.lane, waits->page.id, wait.slot};
    cursor.last_due = from_stored(wait.due);
    if (cursor.to_skip > 0) {
      --cursor.to_skip;
      if (++skipped == Backlog::most_steps_skipped) return false;
      continue;
    }
    PeekedMessage peeked = waits->page.list.peek_at(waits->page, wait.slot);
    peeked.due = cursor.last_due;
    if (!view(std::move(peeked))) return false;
  }
  return true;
}

// Works page by page, since the order does not matter. Settling a page's last message may destroy the page.
bool WaitingRetries::purge(Slice& slice) {
  while (!pages_.empty()) {
    if (!slice.take_step()) return false;
    Page& page = pages_.begin()->page;
    const std::unique_ptr<PageRetries> waits = std::move(page.waits);
    for (const storage::RetryWait& wait : waits->latest_first) {
      --count_;
      body_bytes_ -= wait.body_bytes;
      page.list.settle({&page, wait.body_bytes, wait.slot});
    }
  }
  cancel();
  return true;
}

void WaitingRetries::insert(Page& page, const storage::RetryWait& wait) {
  if (!page.waits) page.waits = std::make_unique<PageRetries>(page);
  page.waits->unlink();
  std::vector<storage::RetryWait>& waits = page.waits->latest_first;
  waits.insert(std::ranges::partition_point(waits,
                                            [&](const storage::RetryWait& other) {
                                              return std::tie(other.due, other.slot) > std::tie(wait.due, wait.slot);
                                            }),
               wait);
  pages_.insert(*page.waits);
  ++count_;
  body_bytes_ += wait.body_bytes;
  if (const TimePoint time = std::max(next_due(), scheduler_.now()); time < due())
    scheduler_.message_deadlines().arm(*this, time);
}

// The stored wait is not erased: after a restart it is overdue, so the message is put back at once anyway.
DeliveryHandle WaitingRetries::take_soonest() {
  PageRetries& waits = *pages_.begin();
  const DeliveryHandle handle{&waits.page, soonest(waits).body_bytes, soonest(waits).slot};
  waits.unlink();
  waits.latest_first.pop_back();
  if (waits.latest_first.empty()) {
    waits.page.waits.reset();
  } else {
    pages_.insert(waits);
  }
  --count_;
  body_bytes_ -= handle.body_bytes;
  return handle;
}

void WaitingRetries::on_due(TimePoint) {
  for (Slice slice = scheduler_.start_timer_slice(); next_due() <= scheduler_.now() && slice.take_step();) {
    const DeliveryHandle handle = take_soonest();
    handle.page->list.put_back(handle);
  }
  queue_.catch_up_soon();
  scheduler_.message_deadlines().arm(*this, std::max(next_due(), scheduler_.now()));
}

}  // namespace leveret
