#pragma once

#include <boost/unordered/unordered_flat_set.hpp>
#include <cstdint>
#include <optional>

#include "server/base/scheduler.h"
#include "server/base/timers.h"
#include "server/message/dead_letter.h"
#include "server/paging/paged_backlog.h"
#include "server/queues/held_routes.h"

namespace leveret {

class Queue;

// The dead letters of an at-least-once queue that no queue has taken yet. They stay as they were, in pages of their
// source, with one lane for each reason of death, and are offered again to whatever its dead-letter target then is.
//
// A round offers letters one at a time, and a route is stuck for the rest of a round once one of its letters is not
// taken. A round starts with the oldest letters, so that they go in order once their target is back. If those are
// stuck, it continues where the last round ended, so that letters for other queues get their turn. A sweep is as many
// rounds as it takes to try every route.
//
// Invariant: no letter overtakes an earlier one with the same route and reason, unless that one is in conflict. So a
// round skips the letters of a stuck route, and a new letter with the route of a held one is held too.
class HeldLetters final : private Timer {
 public:
  explicit HeldLetters(Queue& source);

  [[nodiscard]] PagedBacklog& letters() { return letters_; }
  void hold(const MessagePtr& message, DeathReason reason);
  void restore(storage::Id page_id, const storage::PageState& state);
  // Whether a new letter might overtake one of these.
  [[nodiscard]] bool has_route_of(const Message& message, DeathReason reason) const;

 private:
  // Where a round has got to, and which routes are stuck before that place.
  struct Progress {
    PeekCursor cursor;
    boost::unordered_flat_set<RouteHash> stuck_routes;
  };

  // False after a restart, a purge or a change of basis, until the letters have been read and counted again.
  [[nodiscard]] bool knows_routes() const { return !recount_ && routes_.letter_count() == letters_.count(); }
  // If the basis has changed, forgets every hash, and starts the round again.
  void update_basis();
  [[nodiscard]] std::optional<PeekedMessage> next_letter(PeekCursor& cursor);

  void on_due(TimePoint) override;
  // Offers or counts one letter. If none is left, it sets the timer for the next round and returns false.
  [[nodiscard]] bool take_step();
  // These two return false when the recount or the round is over.
  [[nodiscard]] bool count_next();
  [[nodiscard]] bool offer_next();
  [[nodiscard]] bool offer(const PeekedMessage& letter, RouteHash route);
  [[nodiscard]] bool is_every_route_stuck() const;
  void end_round();
  void end_sweep();

  Queue& source_;
  Scheduler& scheduler_;
  PagedBacklog letters_;
  std::optional<RouteBasis> basis_;  // Absent while the source has no dead-letter exchange that exists.
  HeldRoutes routes_;
  std::optional<PeekCursor> recount_;  // Present while the routes are being counted, which is between two rounds.
  Progress round_;
  Progress last_round_;  // Empty unless that round ended before its sweep did.
  std::size_t skipped_letters_ = 0;
  std::size_t skipped_bytes_ = 0;
  Milliseconds interval_;
  TimePoint rests_until_;   // No round starts sooner.
  bool has_moved_ = false;  // Whether a letter has been taken in this sweep.
};

}  // namespace leveret
