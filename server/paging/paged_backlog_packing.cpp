// Packing the cold pages of a long queue, each of which would otherwise keep over 500 bytes in memory.

#include "server/paging/paged_backlog.h"
#include "server/paging/paging_context.h"

namespace leveret {
namespace {

// Whether a PackedPage can say all that there is to know of the page.
bool is_cold(const Page& page) {
  const bool is_on_disk = page.sealed && page.messages.empty() && !page.ListHook<Changed>::is_linked();
  const bool is_plain = page.deadlines_in_order && !page.ends_with_large && page.attempts.empty();
  const bool is_of_one_kind = page.durable.empty() || page.durable == page.live;
  const bool has_few_chunks = page.stored.count + page.spilled.count <= UINT8_MAX;
  return is_on_disk && is_plain && is_of_one_kind && has_few_chunks && page.ready.size() == page.size &&
         page.packed.empty();
}

}  // namespace

void PagedBacklog::pack_if_cold(Page& page) {
  const auto position = pages_.iterator_to(page);
  if (unique_ || position == pages_.begin() || !is_cold(page)) return;
  Page& first = *std::prev(position);
  if (first.lane != page.lane || first.ready.empty() || first.due() > page.earliest_deadline ||
      first.packed.size() >= paging_.limits.packed_pages)
    return;
  first.packed.push_back(paging_.pager.pack(page));
  free_page(page);
}

[[gnu::noinline]] void PagedBacklog::unpack_pages(Page& first, bool is_peek) {
  for (const PackedPage& packed : std::exchange(first.packed, {})) {
    Page& page = add_page(packed.id, first.lane, packed.first_arrival);
    paging_.pager.unpack(page, packed);
    page.ready_body_bytes = page.live_body_bytes = packed.body_bytes;
    ready_pages_.insert(page);
    arm(page, page.earliest_deadline);
    if (is_peek) paging_.pager.offer_for_packing(page);
  }
}

Page* PagedBacklog::packing_page_of(const MessageId& id) {
  auto page = ready_pages_.lower_bound(id, Earlier());
  if (page == ready_pages_.end() || page->id != id.number) {
    if (page == ready_pages_.begin()) return nullptr;
    --page;
  }
  return page->lane == id.lane && !page->packed.empty() && id.number <= page->packed.back().id ? &*page : nullptr;
}

MessageId PagedBacklog::last_of_packed(const Page& page) const {
  if (newest_first_) return {page.lane, page.id, page.ready.first()};
  if (page.packed.empty()) return {page.lane, page.id, page.ready.last()};
  return {page.lane, page.packed.back().id, static_cast<Slot>(page.packed.back().size - 1)};
}

}  // namespace leveret
