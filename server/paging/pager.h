#pragma once

#include "server/base/limits.h"
#include "server/base/prefetch.h"
#include "server/base/slice.h"
#include "server/paging/large_messages.h"
#include "server/paging/page.h"
#include "storage/page_format.h"
#include "storage/store.h"

namespace leveret {

// Moves the messages of every queue between memory and disk. Durable messages are written when a commit is cut, so a
// message that is settled by then is never written. Over the memory budget, the page that was least recently filled or
// loaded is evicted.
class Pager final : private storage::CommitContributor {
 public:
  Pager(storage::Store& store, LargeMessages& large_messages, const Limits& limits)
      : store_(store), large_messages_(large_messages), limits_(limits) {}

  // Call add() after appending a message to `page`, and remove() after settling one.
  void add(Page& page, Slot slot, MessagePtr message);
  void remove(Page& page, Slot slot);
  // Schedules the page to be written in the open commit.
  void mark_changed(Page& page, std::size_t new_bytes = 0) {
    enlist(changed_, page);
    store_.defer(*this, new_bytes);
  }

  // Brings the whole page back if this message is only on disk.
  [[nodiscard]] MessagePtr message(Page& page, Slot slot) {
    // Messages are mostly read in order, and by then have left the processor's cache.
    if (slot + prefetch_lead < page.messages.size())
      prefetch(page.messages[slot + prefetch_lead].get(), likely_message_bytes);
    return page.is_in_memory(slot) ? page.messages[slot] : fetch(page, slot);
  }
  // Reads one message without loading the rest of its page, for readers that jump between pages.
  [[nodiscard]] MessagePtr read_without_loading(Page& page, Slot slot);
  void load_deadlines(Page& page);

  // Before a commit is cut, writes the pages that had changed by the first call for that commit, and has the evicted
  // ones packed, so no operation may be under way. Returns false if the slice ended first.
  [[nodiscard]] bool prepare_commit(const Slice& slice);

  void restore(Page& page, const storage::PageState& state);
  // Requires a page that has no message in memory.
  void offer_for_packing(Page& page) { evicted_.push_back(page); }
  [[nodiscard]] PackedPage pack(const Page& page);
  void unpack(Page& page, const PackedPage& packed);
  void erase_from_disk(Page& page);
  // Call count_page() when a page is made, and forget() before it is destroyed.
  void count_page() { page_bytes_ += sizeof(Page); }
  void forget(Page& page) {
    resident_bytes_ -= page.resident_bytes;
    page_bytes_ -= sizeof(Page) + page.packed.size() * sizeof(PackedPage);
  }

  [[nodiscard]] std::size_t resident_bytes() const { return resident_bytes_; }
  // The memory of the pages themselves, packed or not.
  [[nodiscard]] std::size_t page_bytes() const { return page_bytes_; }

 private:
  MessagePtr fetch(Page& page, Slot slot);
  void set_resident(Page& page, Slot slot, MessagePtr message);
  void load(Page& page);
  [[nodiscard]] std::string stored_envelope(const Page& page) const;
  void for_each_record(const Page& page, const auto& visit) const;

  void enforce_budget();
  void evict(Page& page);

  void write_deferred() override;
  void write_first(List<Page, Changed>& pages);
  void write_state(Page& page);
  [[nodiscard]] std::string compact_chunks(Page& page, storage::Space space, bool has_gone_cold);
  void write_chunks(Page& page, storage::Space space, bool has_gone_cold);
  void erase_chunks(Page& page, storage::Space space);

  storage::Store& store_;
  LargeMessages& large_messages_;
  const Limits& limits_;
  List<Page, Resident> resident_;  // Least recently filled or loaded first.
  List<Page, Resident> evicted_;   // Or unpacked for a peek, since the last commit was prepared.
  List<Page, Changed> changed_;
  List<Page, Changed> preparing_;
  std::size_t resident_bytes_ = 0;
  std::size_t page_bytes_ = 0;
  storage::CommitNumber last_packed_in_{};  // No packed page was written in a later commit.
};

}  // namespace leveret
