#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "storage/coding.h"
#include "storage/key.h"
#include "storage/slot_set.h"

// A queue is stored as pages. A page is one or more chunks of records, which never change, and one small state that
// says which records are still live. Recovery reads only the states. Deadlines are microseconds since 1970, or zero.
namespace leveret::storage {

struct PageRecord {
  Slot slot = 0;
  std::uint64_t deadline = 0;
  // The message's image. If the message is in the page's blob, this is empty or an envelope that replaces the blob's.
  std::string_view message;

  void write(std::string& chunk) const {
    put_numbers(chunk, slot, deadline, message.size());
    chunk += message;
  }
  [[nodiscard]] static PageRecord read(Decoder& chunk) {
    return {static_cast<Slot>(chunk.number_below(slots_per_page)), chunk.number(), chunk.bytes()};
  }
};

// Each of a queue's pages is in one lane. The first 256 are message priorities.
using Lane = std::uint16_t;

// A live message that is not ready again until its retry is due.
struct RetryWait {
  std::uint64_t due = 0;
  std::uint32_t body_bytes = 0;
  Slot slot = 0;

  bool operator==(const RetryWait&) const = default;
};

struct PageState {
  Lane lane = 0;
  Slot size = 0;     // Slots ever used.
  Slot chunks = 0;   // Numbered from zero.
  Slot records = 0;  // The number of records in the chunks, live or not.
  SlotSet live;
  std::uint64_t live_body_bytes = 0;
  std::uint64_t earliest_deadline = 0;  // No later than that of any live record.
  bool deadlines_in_order = true;
  Id blob = 0;                          // If nonzero, the blob that contains the last slot's message.
  std::vector<std::uint32_t> attempts;  // Requeue counts, by slot. Slots past the end have none.
  std::vector<RetryWait> waits;         // The latest first.
  std::uint64_t oldest_arrival = 0;     // When the first live message arrived. Formats before 4 lack it.

  [[nodiscard]] std::string encode() const;
  [[nodiscard]] static PageState decode(std::string_view bytes);
  bool operator==(const PageState&) const = default;
};

}  // namespace leveret::storage
