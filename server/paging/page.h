#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <numeric>
#include <vector>

#include "server/base/intrusive.h"
#include "server/base/timers.h"
#include "server/message/message.h"
#include "server/paging/arrival_times.h"
#include "storage/commit.h"
#include "storage/page_format.h"
#include "storage/slot_set.h"

namespace leveret {

using storage::Lane;
using storage::Slot;
using storage::SlotSet;

class PagedBacklog;

struct InQueue;
struct HasReady;
struct Resident;
struct Changed;
struct Page;

// The messages of one page that are waiting to be retried.
struct PageRetries : SetHook<PageRetries> {
  explicit PageRetries(Page& owner) : page(owner) {}

  Page& page;
  std::vector<storage::RetryWait> latest_first;  // Never empty.
};

// What stays in memory of a page in the middle of a long queue, whose messages are all ready and only on disk.
struct PackedPage {
  storage::Id id;
  TimePoint first_arrival;
  TimePoint earliest_deadline;
  std::uint32_t body_bytes;
  Slot size;
  std::uint8_t chunks;
  bool is_durable;
};

// A run of consecutive messages in one lane of a queue: the unit that is stored, loaded and timed. A message keeps its
// slot from arrival until it is settled, which is how a requeue finds its original place.
//
// Invariants: `ready` is within `live`, which is never empty. Each live message is in `messages` or in a chunk. The
// timer is due no later than the deadline of any ready message, here or in `packed`. A page with packed pages has a
// ready message, and unpacks them before it gives one up.
struct Page final : Timer, SetHook<InQueue>, SetHook<HasReady>, ListHook<Resident>, ListHook<Changed> {
  // The chunks that contain a page's records on disk. Each write of records adds one chunk.
  struct ChunkList {
    Slot count = 0;
    Slot records = 0;
    Slot written_to = 0;  // Live slots below this that belong in these chunks have been written.
  };

  Page(PagedBacklog& owner, storage::Id queue, storage::Id page, Lane page_lane, TimePoint first_arrival)
      : Timer(page), list(owner), queue_id(queue), id(page), lane(page_lane), arrivals(first_arrival) {}

  [[nodiscard]] bool is_in_memory(Slot slot) const { return slot < messages.size() && messages[slot]; }
  [[nodiscard]] bool is_large(Slot slot) const { return ends_with_large && slot + 1 == size; }
  [[nodiscard]] bool has_deadlines() const { return earliest_deadline != never; }
  [[nodiscard]] bool knows_deadlines() const { return !has_deadlines() || !deadlines.empty(); }
  void set_attempts(Slot slot, std::uint32_t count) {
    if (attempts.size() <= slot) attempts.resize(slot + 1U);
    attempts[slot] = count;
  }
  [[nodiscard]] std::uint64_t packed_messages() const {
    return std::transform_reduce(packed.begin(), packed.end(), std::uint64_t{0}, std::plus(),
                                 std::mem_fn(&PackedPage::size));
  }
  // Requires knows_deadlines().
  [[nodiscard]] TimePoint deadline(Slot slot) const { return has_deadlines() ? deadlines[slot] : never; }

  PagedBacklog& list;
  const storage::Id queue_id;
  const storage::Id id;
  const Lane lane;

  Slot size = 0;
  bool sealed = false;           // A sealed page takes no more messages.
  bool ends_with_large = false;  // A large message seals its page, so there is at most one.
  bool deadlines_in_order = true;
  bool has_stored_state = false;
  std::uint32_t appended_bytes = 0;

  SlotSet live;     // Not yet acknowledged or discarded.
  SlotSet ready;    // Not out with a consumer, nor waiting to be retried.
  SlotSet durable;  // Must survive a restart.
  std::uint64_t durable_body_bytes = 0;
  std::uint64_t ready_body_bytes = 0;
  std::uint64_t live_body_bytes = 0;
  ArrivalTimes arrivals;

  std::vector<MessagePtr> messages;     // By slot; null or missing when settled or only on disk.
  std::vector<TimePoint> deadlines;     // By slot. If they are in order, they are evicted with the messages.
  std::vector<std::uint32_t> attempts;  // By slot, up to the last slot that was requeued.
  std::unique_ptr<PageRetries> waits;
  std::vector<PackedPage> packed;  // The pages that come next in this lane.
  TimePoint earliest_deadline = never;
  std::size_t resident_bytes = 0;

  ChunkList stored;   // Durable messages, written with each commit.
  ChunkList spilled;  // Transient messages, written only when they are evicted.
  storage::Id blob = 0;
  storage::CommitNumber written_in{};

 private:
  void on_due(TimePoint was_due) override;
};

}  // namespace leveret
