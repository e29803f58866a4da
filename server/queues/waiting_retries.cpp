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

bool WaitingRetries::end_wait(const MessageId& id) {
  const std::optional<DeliveryHandle> handle = take(id);
  if (!handle) return false;
  Page& page = *handle->page;
  if (page.durable.contains(handle->slot)) queue_.host().paging().pager.mark_changed(page);
  page.list.put_back(*handle);
  return true;
}

bool WaitingRetries::discard(const MessageId& id) {
  const std::optional<DeliveryHandle> handle = take(id);
  if (handle) handle->page->list.settle(*handle);
  return handle.has_value();
}

std::optional<DeliveryHandle> WaitingRetries::take(const MessageId& id) {
  const auto waits = std::ranges::find_if(pages_, [&](const PageRetries& some) { return some.page.id == id.number; });
  if (waits == pages_.end()) return std::nullopt;
  const auto wait = std::ranges::find(waits->latest_first, id.slot, &storage::RetryWait::slot);
  if (wait == waits->latest_first.end()) return std::nullopt;
  return take(*waits, static_cast<std::size_t>(wait - waits->latest_first.begin()));
}

DeliveryHandle WaitingRetries::take(PageRetries& waits, std::size_t position) {
  const auto wait = waits.latest_first.begin() + static_cast<std::ptrdiff_t>(position);
  const DeliveryHandle handle{&waits.page, wait->body_bytes, wait->slot};
  waits.unlink();
  waits.latest_first.erase(wait);
  if (waits.latest_first.empty()) {
    waits.page.waits.reset();
  } else {
    pages_.insert(waits);
  }
  --count_;
  body_bytes_ -= handle.body_bytes;
  return handle;
}

// A stored wait is not erased: after a restart it is overdue, so the message is put back at once anyway.
void WaitingRetries::on_due(TimePoint) {
  for (Slice slice = scheduler_.start_timer_slice(); next_due() <= scheduler_.now() && slice.take_step();) {
    const DeliveryHandle handle = take(*pages_.begin(), pages_.begin()->latest_first.size() - 1);
    handle.page->list.put_back(handle);
  }
  queue_.catch_up_soon();
  scheduler_.message_deadlines().arm(*this, std::max(next_due(), scheduler_.now()));
}

}  // namespace leveret
