#include "server/paging/pager.h"

#include <fmt/core.h>

#include "server/paging/paged_backlog.h"

namespace leveret {
namespace {

using storage::Key;
using storage::PageRecord;
using storage::Space;

// A sealed page in more chunks than this is rewritten as one, so that loading it takes few reads.
constexpr Slot most_chunks = 4;

auto& chunks_in(auto& page, Space space) { return space == Space::page_chunk ? page.stored : page.spilled; }

SlotSet members_of(const Page& page, Space space) {
  return space == Space::page_chunk ? page.live.within(page.durable) : page.live.without(page.durable);
}

Key state_key(const Page& page) { return {Space::page_state, page.queue_id, page.id}; }

[[noreturn]] void report_missing(const Page& page, Slot slot) {
  throw storage::Damage(fmt::format("stored page {} lacks its message {}", state_key(page).describe(), slot));
}

}  // namespace

void Pager::add(Page& page, Slot slot, MessagePtr message) {
  if (page.messages.empty()) page.ListHook<Resident>::unlink();  // It may be among the evicted.
  if (page.durable.contains(slot)) mark_changed(page, message->image_size());
  page.messages.resize(page.size);
  set_resident(page, slot, std::move(message));
  enforce_budget();
}

void Pager::remove(Page& page, Slot slot) {
  if (page.is_in_memory(slot)) {
    const std::size_t bytes = page.messages[slot]->footprint();
    page.messages[slot].reset();
    page.resident_bytes -= bytes;
    resident_bytes_ -= bytes;
  }
  if (page.is_large(slot)) large_messages_.release(page.blob);
  if (slot < page.stored.written_to && page.durable.contains(slot)) mark_changed(page);
}

void Pager::set_resident(Page& page, Slot slot, MessagePtr message) {
  page.resident_bytes += message->footprint();
  resident_bytes_ += message->footprint();
  page.messages[slot] = std::move(message);
  enlist(resident_, page);
}

void Pager::for_each_record(const Page& page, const auto& visit) const {
  for (const Space space : {Space::page_chunk, Space::spilled_chunk}) {
    for (Slot number = 0; number < chunks_in(page, space).count; ++number) {
      const storage::Value chunk = store_.read({space, page.queue_id, page.id, number}, page.written_in);
      for (storage::Decoder decoder(chunk.bytes); !decoder.done();) visit(PageRecord::read(decoder));
    }
  }
}

MessagePtr Pager::fetch(Page& page, Slot slot) {
  if (page.is_large(slot)) return large_messages_.load({page.blob, stored_envelope(page)});
  enforce_budget();
  load(page);
  if (!page.is_in_memory(slot)) report_missing(page, slot);
  return page.messages[slot];
}

std::string Pager::stored_envelope(const Page& page) const {
  std::string envelope;
  for_each_record(page, [&](const PageRecord& record) {
    if (page.is_large(record.slot)) envelope = record.message;
  });
  return envelope;
}

MessagePtr Pager::read_without_loading(Page& page, Slot slot) {
  if (page.is_in_memory(slot) || page.is_large(slot)) return message(page, slot);
  MessagePtr found;
  for_each_record(page, [&](const PageRecord& record) {
    if (record.slot == slot) found = Message::from_image(record.message);
  });
  if (!found) report_missing(page, slot);
  return found;
}

void Pager::load_deadlines(Page& page) {
  if (page.knows_deadlines()) return;
  enforce_budget();
  load(page);
}

void Pager::load(Page& page) {
  page.messages.resize(page.size);
  if (page.has_deadlines()) page.deadlines.resize(page.size, never);
  page.ListHook<Resident>::unlink();
  resident_.push_back(page);
  for_each_record(page, [&](const PageRecord& record) {
    if (!page.live.contains(record.slot)) return;
    if (page.has_deadlines()) page.deadlines[record.slot] = from_stored(record.deadline);
    if (!page.is_in_memory(record.slot) && !page.is_large(record.slot)) {
      set_resident(page, record.slot, Message::from_image(record.message));
    }
  });
}

// Page objects count against the budget too, up to two thirds of it, so that a longer queue takes no more memory.
void Pager::enforce_budget() {
  const std::size_t budget = limits_.resident_queue_bytes;
  while (resident_bytes_ > budget - std::min(page_bytes_, budget * 2 / 3)) evict(resident_.front());
}

// The store answers reads from commits that are not yet synced, so the messages can go at once.
void Pager::evict(Page& page) {
  for (const Space space : {Space::page_chunk, Space::spilled_chunk}) {
    write_chunks(page, space, true);
  }
  resident_bytes_ -= std::exchange(page.resident_bytes, 0);
  page.messages = std::vector<MessagePtr>();
  if (page.sealed && page.deadlines_in_order) page.deadlines = std::vector<TimePoint>();
  page.ListHook<Resident>::unlink();
  offer_for_packing(page);
}

bool Pager::prepare_commit(const Slice& slice) {
  if (preparing_.empty()) preparing_.swap(changed_);
  while (!preparing_.empty()) {
    write_first(preparing_);
    if (slice.is_out_of_time()) break;
  }
  if (!preparing_.empty()) return false;
  while (!evicted_.empty()) {
    Page& page = take_first(evicted_);
    page.list.pack_if_cold(page);
  }
  return true;
}

void Pager::write_deferred() {
  changed_.splice(changed_.begin(), preparing_);
  while (!changed_.empty()) write_first(changed_);
}

void Pager::write_first(List<Page, Changed>& pages) {
  Page& page = pages.front();
  write_chunks(page, Space::page_chunk, false);
  write_state(page);
  pages.pop_front();
}

// Erases chunks that are worth rewriting, after loading their live messages. A large message stays in its blob: if it
// is not in memory, this returns the envelope from its record.
std::string Pager::compact_chunks(Page& page, Space space, bool has_gone_cold) {
  const Page::ChunkList& chunks = chunks_in(page, space);
  const SlotSet members = members_of(page, space);
  // A page that is being consumed will soon be erased anyway, so a sparse page is compacted only when it is evicted.
  const bool untidy = chunks.count > most_chunks || (has_gone_cold && members.size() * 4 < chunks.records);
  if (chunks.count == 0 || !(members.empty() || (page.sealed && untidy))) return {};

  bool all_in_memory = page.knows_deadlines();
  for (Slot slot = members.first(); slot != SlotSet::none; slot = members.next(slot))
    all_in_memory &= page.is_in_memory(slot);
  if (!members.empty() && !all_in_memory) load(page);
  const auto last = static_cast<Slot>(page.size - 1);
  const bool lacks_large = page.ends_with_large && members.contains(last) && !page.is_in_memory(last);
  std::string envelope = lacks_large ? stored_envelope(page) : std::string();
  erase_chunks(page, space);
  if (space == Space::page_chunk) mark_changed(page);
  return envelope;
}

// Writes a chunk with the messages that are not yet in any chunk.
void Pager::write_chunks(Page& page, Space space, bool has_gone_cold) {
  const std::string large_envelope = compact_chunks(page, space, has_gone_cold);
  Page::ChunkList& chunks = chunks_in(page, space);
  const SlotSet members = members_of(page, space);
  const Slot first = members.first(std::exchange(chunks.written_to, page.size));
  if (first == SlotSet::none) return;
  std::string chunk;
  if (first == 0) chunk.reserve(page.appended_bytes + std::size_t{16} * page.size);
  for (Slot slot = first; slot != SlotSet::none; slot = members.next(slot), ++chunks.records) {
    PageRecord record{slot, to_stored(page.deadline(slot)), large_envelope};
    if (!page.is_large(slot)) {
      record.message = page.messages[slot]->image();
    } else if (page.is_in_memory(slot)) {
      if (page.blob == 0) page.blob = large_messages_.store(*page.messages[slot]).blob;
      record.message = LargeMessages::envelope_to_store(*page.messages[slot]);
    }
    record.write(chunk);
  }
  store_.put({space, page.queue_id, page.id, chunks.count++}, std::move(chunk));
  page.written_in = store_.open_commit();
}

void Pager::erase_chunks(Page& page, Space space) {
  const Page::ChunkList chunks = std::exchange(chunks_in(page, space), {});
  for (Slot number = 0; number < chunks.count; ++number) store_.erase({space, page.queue_id, page.id, number});
}

void Pager::write_state(Page& page) {
  if (page.stored.count == 0) {
    if (std::exchange(page.has_stored_state, false)) store_.erase(state_key(page));
    return;
  }
  storage::PageState state{
      .lane = page.lane,
      .size = page.size,
      .chunks = page.stored.count,
      .records = page.stored.records,
      .live = page.live.within(page.durable),
      .live_body_bytes = page.durable_body_bytes,
      .earliest_deadline = to_stored(page.earliest_deadline),
      .deadlines_in_order = page.deadlines_in_order,
      .blob = page.durable.contains(static_cast<Slot>(page.size - 1)) ? page.blob : 0,
      .attempts = page.attempts,
  };
  state.oldest_arrival = to_stored(page.arrivals.of(state.live.first()));
  if (page.waits) {
    std::ranges::copy_if(page.waits->latest_first, std::back_inserter(state.waits),
                         [&](const storage::RetryWait& wait) { return page.durable.contains(wait.slot); });
  }
  store_.put(state_key(page), state.encode());
  page.has_stored_state = true;
}

void Pager::restore(Page& page, const storage::PageState& state) {
  page.size = state.size;
  page.sealed = page.has_stored_state = true;
  page.stored = {state.chunks, state.records, state.size};
  page.live = page.ready = page.durable = state.live;
  page.durable_body_bytes = state.live_body_bytes;
  page.earliest_deadline = from_stored(state.earliest_deadline);
  page.deadlines_in_order = state.deadlines_in_order;
  page.attempts = state.attempts;
  page.blob = state.blob;
  page.ends_with_large = state.blob != 0;
  large_messages_.claim(state.blob);
}

PackedPage Pager::pack(const Page& page) {
  page_bytes_ += sizeof(PackedPage);
  last_packed_in_ = std::max(last_packed_in_, page.written_in);
  const bool is_durable = !page.durable.empty();
  return {.id = page.id,
          .first_arrival = page.arrivals.of(0),
          .earliest_deadline = page.earliest_deadline,
          .body_bytes = static_cast<std::uint32_t>(page.live_body_bytes),
          .size = page.size,
          .chunks = static_cast<std::uint8_t>((is_durable ? page.stored : page.spilled).count),
          .is_durable = is_durable};
}

void Pager::unpack(Page& page, const PackedPage& packed) {
  page_bytes_ -= sizeof(PackedPage);
  page.size = packed.size;
  page.sealed = true;
  page.live = page.ready = SlotSet::below(packed.size);
  page.earliest_deadline = packed.earliest_deadline;
  (packed.is_durable ? page.stored : page.spilled) = {packed.chunks, packed.size, packed.size};
  page.written_in = last_packed_in_;
  if (!packed.is_durable) return;
  page.has_stored_state = true;
  page.durable = page.live;
  page.durable_body_bytes = packed.body_bytes;
}

void Pager::erase_from_disk(Page& page) {
  erase_chunks(page, Space::page_chunk);
  erase_chunks(page, Space::spilled_chunk);
  write_state(page);
  large_messages_.release(page.blob);
}

}  // namespace leveret
