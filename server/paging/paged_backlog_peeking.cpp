// Looking at, and removing, ready messages other than the first.
#include <algorithm>

#include "server/paging/paged_backlog.h"
#include "server/paging/paging_context.h"

namespace leveret {

bool PagedBacklog::peek(PeekCursor& cursor, const Viewer& view) {
  for (std::size_t pages_skipped = 0; pages_skipped < most_steps_skipped;) {
    Page* page = page_after(cursor);
    if (page == nullptr) return true;
    if (const bool is_fresh = !cursor.last || cursor.last->number != page->id;
        is_fresh && cursor.to_skip >= page->ready.size() + page->packed_messages()) {
      cursor.to_skip -= page->ready.size() + page->packed_messages();
      cursor.last = last_of_packed(*page);
      ++pages_skipped;
      continue;
    }
    if (!page->packed.empty()) {
      unpack_pages(*page, true);
      continue;
    }
    for (Slot slot = slot_after(*page, cursor); slot != SlotSet::none; slot = slot_after(*page, cursor)) {
      cursor.last = {page->lane, page->id, slot};
      if (cursor.to_skip > 0) {
        --cursor.to_skip;
      } else if (!view(peek_at(*page, slot))) {
        return false;
      }
    }
  }
  return false;
}

Page* PagedBacklog::page_after(const PeekCursor& cursor) {
  if (ready_pages_.empty()) return nullptr;
  if (!cursor.last) return &page_at_end(newest_first_);
  if (Page* packing = packing_page_of(*cursor.last); packing != nullptr && *cursor.last != last_of_packed(*packing))
    unpack_pages(*packing, true);
  auto page = ready_pages_.lower_bound(*cursor.last, Earlier());
  const bool is_same = page != ready_pages_.end() && page->id == cursor.last->number;
  if (is_same && slot_after(*page, cursor) != SlotSet::none) return &*page;
  if (newest_first_) return page != ready_pages_.begin() ? &*--page : nullptr;
  if (is_same) ++page;
  return page != ready_pages_.end() ? &*page : nullptr;
}

Slot PagedBacklog::slot_after(const Page& page, const PeekCursor& cursor) const {
  if (!cursor.last || cursor.last->number != page.id) return newest_first_ ? page.ready.last() : page.ready.first();
  return newest_first_ ? page.ready.last(cursor.last->slot) : page.ready.next(cursor.last->slot);
}

std::optional<PeekedMessage> PagedBacklog::find(const MessageId& id) {
  Page* page = ready_page_of(id);
  return page != nullptr ? std::optional(peek_at(*page, id.slot)) : std::nullopt;
}

void PagedBacklog::remove(const MessageId& id) {
  Page& page = *ready_page_of(id);
  settle(take(page, id.slot, paging_.pager.message(page, id.slot)->body_size()));
}

Page* PagedBacklog::ready_page_of(const MessageId& id) {
  if (Page* packing = packing_page_of(id)) unpack_pages(*packing, true);
  const auto page = ready_pages_.lower_bound(id, Earlier());
  const bool is_ready =
      page != ready_pages_.end() && page->id == id.number && id.slot < page->size && page->ready.contains(id.slot);
  return is_ready ? &*page : nullptr;
}

PeekedMessage PagedBacklog::peek_at(Page& page, Slot slot) {
  MessagePtr message = paging_.pager.message(page, slot);
  paging_.pager.load_deadlines(page);
  return {
      {page.lane, page.id, slot}, std::move(message), DeliveryHandle{&page, 0, slot}.attempts(), page.deadline(slot)};
}

}  // namespace leveret
