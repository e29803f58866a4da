#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "storage/coding.h"
#include "storage/key.h"

// The records that the store keeps about itself.
namespace leveret::storage {

// An id has a run number in its high bits and a counter in its low bits, so one record leases all the ids of a run.
inline constexpr unsigned id_counter_bits = 40;
// A lease lasts for hours, so revisions can still be handed out while the record that renews it is being synced.
inline constexpr std::uint64_t revisions_per_lease = std::uint64_t{1} << 36U;

struct RunRecord {
  static constexpr Key key{Space::run};

  // The highest run number in any id. A run that exhausts its counter takes the next number too.
  std::uint64_t run = 0;
  std::uint64_t last_crashed_run = 0;
  bool stopped_cleanly = true;
  std::uint64_t revision_limit = 1;  // The first revision that is not leased.
  std::uint64_t revisions_at_crash = 0;

  [[nodiscard]] std::string encode() const {
    std::string out;
    put_numbers(out, run, last_crashed_run, stopped_cleanly ? 1U : 0U, revision_limit, revisions_at_crash);
    return out;
  }
  [[nodiscard]] static RunRecord decode(std::string_view bytes) {
    Decoder in(bytes);
    return {in.number(), in.number(), in.number() != 0, in.number(), in.number()};
  }
};

// The revisions that each of the last runs had reached by its last commit, oldest first. A revision outside them was
// given out by a run whose end was lost, or by one that went on after this copy of the data was made.
struct RevisionRanges {
  static constexpr Key key{Space::run, 0, 1};
  // Each commit that follows a new revision stores the next revision here. The CommitRecord has it too, but is each
  // node's own, and is not replicated.
  static constexpr Key end_key{Space::run, 0, 2};
  static constexpr std::size_t most_runs = 256;

  struct Range {
    std::uint64_t first = 0;
    std::uint64_t end = 0;  // Zero for the latest run, whose end is under `end_key`.
  };
  std::vector<Range> runs;

  [[nodiscard]] std::string encode() const {
    std::string out;
    for (const Range& run : runs) put_numbers(out, run.first, run.end);
    return out;
  }
  [[nodiscard]] static RevisionRanges decode(std::string_view bytes) {
    RevisionRanges ranges;
    for (Decoder in(bytes); !in.done();) ranges.runs.push_back({in.number(), in.number()});
    return ranges;
  }
};

// The last change of every commit. It never ends in a zero byte, so a whole commit does not look like a torn one.
struct CommitRecord {
  static constexpr Key key{Space::commit};

  std::uint64_t index = 0;  // One more than the previous commit's, whichever run wrote that.
  std::uint64_t next_revision = 1;
  // These two are stored only while the database belongs to a cluster.
  std::uint64_t promised_term = 0;
  std::uint64_t cluster = 0;

  [[nodiscard]] std::string encode() const {
    std::string out;
    put_numbers(out, index, next_revision);
    if (cluster != 0) put_numbers(out, promised_term, cluster);
    return out;
  }
  [[nodiscard]] static CommitRecord decode(std::string_view bytes) {
    Decoder in(bytes);
    return {in.number(), in.number(), in.done() ? 0 : in.number(), in.done() ? 0 : in.number()};
  }
};

}  // namespace leveret::storage
