#pragma once

#include <cstdint>
#include <tuple>

namespace leveret::cluster {

// The number of an election. Each is won by one leader, and later elections have higher numbers.
using Term = std::uint64_t;

// Names one copy of the data. A wiped disk or a restored backup gets a new id, and so is a stranger. Zero means none.
enum class DiskId : std::uint64_t {};

// The id of the disk that founded the cluster. Zero means none.
enum class ClusterId : std::uint64_t {};

[[nodiscard]] constexpr ClusterId founded_by(DiskId disk) { return ClusterId{static_cast<std::uint64_t>(disk)}; }

// Invariant: two copies that hold a commit of the same term and index hold the same commits before it.
struct CommitHeader {
  Term term = 0;
  std::uint64_t index = 0;        // One more than the previous commit's, whichever term that was in.
  std::uint64_t total_bytes = 0;  // The size of this commit and all before it.
  std::uint64_t made_at = 0;      // Milliseconds since 1970 by its leader's clock. It is only shown to operators.

  [[nodiscard]] bool precedes(const CommitHeader& other) const {
    return std::tie(term, index) < std::tie(other.term, other.index);
  }
  bool operator==(const CommitHeader&) const = default;
};

}  // namespace leveret::cluster
