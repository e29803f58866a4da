// Looking at, and removing, ready messages other than the first.
#include <algorithm>
#include "server/broker/services.h"
#include "server/queues/message_list.h"

namespace leveret {

void MessageList::peek(std::uint64_t skipped, const Viewer& view) {
  const auto is_last_wanted = [&](Page& page) {
    if (const Slot size = page.ready.size(); skipped >= size) {
      skipped -= size;
      return false;
    }
    for (Slot slot = newest_first_ ? page.ready.last() : page.ready.first(); slot != SlotSet::none;
         slot = newest_first_ ? page.ready.last(slot) : page.ready.next(slot)) {
      if (skipped > 0) {
        --skipped;
      } else if (!view(glimpse(page, slot))) {
        return true;
      }
    }
    return false;
  };
  std::ignore = newest_first_ ? std::ranges::any_of(ready_pages_.rbegin(), ready_pages_.rend(), is_last_wanted)
                              : std::ranges::any_of(ready_pages_, is_last_wanted);
}

std::optional<Glimpse> MessageList::find(const MessageId& id) {
  Page* page = ready_page_of(id);
  return page != nullptr ? std::optional(glimpse(*page, id.slot)) : std::nullopt;
}

void MessageList::remove(const MessageId& id) {
  Page& page = *ready_page_of(id);
  settle(take(page, id.slot, services_.pager.message(page, id.slot)->body_size()));
}

Page* MessageList::ready_page_of(const MessageId& id) {
  const auto page = ready_pages_.lower_bound(id, Earlier());
  const bool is_ready =
      page != ready_pages_.end() && page->id == id.number && id.slot < page->size && page->ready.contains(id.slot);
  return is_ready ? &*page : nullptr;
}

Glimpse MessageList::glimpse(Page& page, Slot slot) {
  MessagePtr message = services_.pager.message(page, slot);
  services_.pager.load_deadlines(page);
  return {{page.lane, page.id, slot}, std::move(message), Receipt{&page, 0, slot}.attempts(), page.deadline(slot)};
}

}  // namespace leveret
