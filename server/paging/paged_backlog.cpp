#include "server/paging/paged_backlog.h"

#include <cassert>

#include "server/paging/paging_context.h"

namespace leveret {
namespace {

void append_deadline(Page& page, Slot slot, TimePoint deadline) {
  if (deadline == never && !page.has_deadlines()) return;
  page.deadlines.resize(slot, never);
  if (slot > 0 && deadline < page.deadlines.back()) page.deadlines_in_order = false;
  page.deadlines.push_back(deadline);
  page.earliest_deadline = std::min(page.earliest_deadline, deadline);
}

}  // namespace

PagedBacklog::PagedBacklog(PagingContext& paging, Usage& usage, storage::Id queue_id, ExpiryHandler on_expired,
                           Kind kind)
    : paging_(paging),
      usage_(usage),
      queue_id_(queue_id),
      on_expired_(std::move(on_expired)),
      newest_first_(kind == Kind::newest_first),
      unique_(kind == Kind::deduplicating ? std::make_unique<UniqueKeys>() : nullptr) {}

PagedBacklog::~PagedBacklog() {
  while (!pages_.empty()) free_page(*pages_.begin());
}

// Only the first page of each lane can have the oldest message.
TimePoint PagedBacklog::oldest_arrival() {
  TimePoint oldest = never;
  for (auto page = pages_.begin(); page != pages_.end();
       page = pages_.lower_bound(MessageId{page->lane, UINT64_MAX}, Earlier()))
    oldest = std::min(oldest, page->arrivals.of(page->live.first()));
  return oldest;
}

void PagedBacklog::push(const MessagePtr& message, bool durable, TimePoint deadline, Lane lane) {
  Page& page = page_to_fill(lane);
  const Limits& limits = paging_.limits;
  const Slot slot = page.size++;
  page.ends_with_large = paging_.is_large(*message);
  if (!page.ends_with_large) page.appended_bytes += static_cast<std::uint32_t>(message->image_size());

  page.live.insert(slot);
  page.live_body_bytes += message->body_size();
  page.arrivals.note(slot, paging_.scheduler.now());
  ++usage_.messages;
  usage_.body_bytes += message->body_size();
  if (durable) {
    page.durable.insert(slot);
    page.durable_body_bytes += message->body_size();
  }
  append_deadline(page, slot, deadline);
  // With deadlines out of order, expiry reads the whole page for each message, so such pages are kept smaller.
  const std::size_t page_bytes = page.deadlines_in_order ? limits.page_bytes : limits.page_bytes / 4;
  page.sealed = page.ends_with_large || page.size >= limits.page_slots || page.appended_bytes >= page_bytes;
  if (page.sealed) std::erase(filling_, &page);
  if (unique_) unique_->add(page, slot, *message);
  mark_ready(page, slot, message->body_size());
  paging_.pager.add(page, slot, message);
}

bool PagedBacklog::first_is_overdue() {
  Page& page = page_at_end(newest_first_);
  if (page.due() > paging_.scheduler.now()) return false;
  paging_.pager.load_deadlines(page);
  return page.deadline(newest_first_ ? page.ready.last() : page.ready.first()) <= paging_.scheduler.now();
}

Delivery PagedBacklog::take_from_end(bool newest) {
  Page& page = page_at_end(newest);
  const Slot slot = newest ? page.ready.last() : page.ready.first();
  Delivery delivery{paging_.pager.message(page, slot)};
  delivery.handle = take(page, slot, delivery.message->body_size());
  // Deliveries are not stored, so after a crash any message may already have been delivered.
  delivery.redelivered = delivery.handle.attempts() > 0 || paging_.store.predates_crash(page.id);
  return delivery;
}

MessagePtr PagedBacklog::message(const DeliveryHandle& handle) {
  return paging_.pager.message(*handle.page, handle.slot);
}

void PagedBacklog::settle(const DeliveryHandle& handle) {
  Page& page = *handle.page;
  assert(page.live.contains(handle.slot) && !page.ready.contains(handle.slot));
  if (unique_) unique_->remove(page, handle.slot);
  page.live.erase(handle.slot);
  page.live_body_bytes -= handle.body_bytes;
  --usage_.messages;
  usage_.body_bytes -= handle.body_bytes;
  if (page.live.empty()) return erase_page(page);
  if (page.durable.contains(handle.slot)) page.durable_body_bytes -= handle.body_bytes;
  paging_.pager.remove(page, handle.slot);
}

void PagedBacklog::requeue(const DeliveryHandle& handle) {
  count_attempt(handle);
  put_back(handle);
}

void PagedBacklog::count_attempt(const DeliveryHandle& handle) {
  Page& page = *handle.page;
  page.set_attempts(handle.slot, handle.attempts_after_requeue());
  if (page.durable.contains(handle.slot)) paging_.pager.mark_changed(page);
}

std::uint64_t PagedBacklog::start_purge() {
  for (Page* page : std::exchange(filling_, {})) page->sealed = true;
  return paging_.store.next_id();
}

bool PagedBacklog::purge(std::uint64_t mark, Slice& slice) {
  for (auto next = ready_pages_.begin(); next != ready_pages_.end();) {
    if (next->id <= mark) unpack(*next);
    Page& page = *next++;
    if (page.id > mark) continue;
    if (!slice.take_step()) return false;
    if (page.ready == page.live) {
      discard_page(page);
      continue;
    }
    // Some of the page's messages are taken, so removing the ready ones does not destroy the page.
    for (Slot slot = page.ready.first(); slot != SlotSet::none; slot = page.ready.next(slot))
      remove({page.lane, page.id, slot});
  }
  return true;
}

void PagedBacklog::erase_all() {
  while (erase_first_page()) {
  }
}

bool PagedBacklog::erase_first_page() {
  if (pages_.empty()) return false;
  unpack(*pages_.begin());
  discard_page(*pages_.begin());
  return true;
}

void PagedBacklog::discard_page(Page& page) {
  count_ -= page.ready.size();
  body_bytes_ -= page.ready_body_bytes;
  usage_.messages -= page.live.size();
  usage_.body_bytes -= page.live_body_bytes;
  erase_page(page);
}

Page& PagedBacklog::restore(storage::Id page_id, const storage::PageState& state) {
  Page& page = add_page(page_id, state.lane, std::min(from_stored(state.oldest_arrival), paging_.scheduler.now()));
  paging_.pager.restore(page, state);
  // The page before is packed only now, because the caller had more to restore in it.
  if (const auto position = pages_.iterator_to(page); position != pages_.begin()) pack_if_cold(*std::prev(position));
  ready_pages_.insert(ready_pages_.end(), page);
  arm(page, page.earliest_deadline);
  count_ += page.ready.size();
  body_bytes_ += page.ready_body_bytes = page.live_body_bytes = page.durable_body_bytes;
  usage_.messages += page.live.size();
  usage_.body_bytes += page.live_body_bytes;
  // Deduplication keys are not stored separately, so they are rebuilt from the messages.
  if (unique_ && !paging_.limits.expiry_suspended) {
    for (Slot slot = page.live.first(); slot != SlotSet::none; slot = page.live.next(slot))
      unique_->add(page, slot, *paging_.pager.message(page, slot));
  }
  return page;
}

Page& PagedBacklog::page_to_fill(Lane lane) {
  const auto found = std::ranges::find(filling_, lane, &Page::lane);
  if (found != filling_.end()) return **found;
  return *filling_.emplace_back(&add_page(paging_.store.next_id(), lane, paging_.scheduler.now()));
}

Page& PagedBacklog::add_page(storage::Id id, Lane lane, TimePoint first_arrival) {
  paging_.pager.count_page();
  return *pages_.insert(pages_.end(), *new Page(*this, queue_id_, id, lane, first_arrival));
}

void PagedBacklog::erase_page(Page& page) {
  if (unique_) unique_->remove_all(page);
  paging_.pager.erase_from_disk(page);
  free_page(page);
}

void PagedBacklog::free_page(Page& page) {
  if (!page.sealed) std::erase(filling_, &page);
  paging_.pager.forget(page);
  pages_.erase_and_dispose(pages_.iterator_to(page), std::default_delete<Page>());
}

void PagedBacklog::mark_ready(Page& page, Slot slot, std::size_t body_bytes) {
  page.ready.insert(slot);
  if (!page.SetHook<HasReady>::is_linked()) ready_pages_.insert(ready_pages_.end(), page);
  ++count_;
  body_bytes_ += body_bytes;
  page.ready_body_bytes += body_bytes;
  const TimePoint deadline = page.knows_deadlines() ? page.deadline(slot) : page.earliest_deadline;
  if (deadline < page.due()) arm(page, deadline);
}

DeliveryHandle PagedBacklog::take(Page& page, Slot slot, std::size_t body_bytes) {
  unpack(page);
  page.ready.erase(slot);
  if (page.ready.empty()) page.SetHook<HasReady>::unlink();
  --count_;
  body_bytes_ -= body_bytes;
  page.ready_body_bytes -= body_bytes;
  paging_.scheduler.count_work(1);
  return {&page, static_cast<std::uint32_t>(body_bytes), slot};
}

}  // namespace leveret
