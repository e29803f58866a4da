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
// source, and are offered again in rounds to whatever its dead-letter target then is.
//
// A round starts with the oldest letters, so that they go in order once their target is back. If they are stuck, the
// round continues where the last round ended, so that letters for other queues get their turn. It skips any letter that
// has the same route as an earlier stuck letter, and a new letter with the route of a held one is held too. So no
// letter overtakes another that died for the same reason. Each reason has a lane of its own.
class HeldLetters final : private Timer {
 public:
  explicit HeldLetters(Queue& source);

  [[nodiscard]] PagedBacklog& letters() { return letters_; }
  void hold(const MessagePtr& message, DeathReason reason);
  void restore(storage::Id page_id, const storage::PageState& state);
  // Whether a new letter might overtake one of these.
  [[nodiscard]] bool has_route_of(const Message& message) const;

 private:
  // The routes have to be counted again after a restart, a purge or a change of target.
  [[nodiscard]] bool knows_routes() const { return !counting_ && routes_.letters() == letters_.count(); }
  [[nodiscard]] std::optional<PeekedMessage> next_letter(PeekCursor& cursor);

  void on_due(TimePoint) override;
  // Takes a step of a round, or of the count that follows it. If there is no more to do, it sets the timer and returns
  // false.
  [[nodiscard]] bool take_step();
  // These two return false when the count or the round is over.
  [[nodiscard]] bool count_next();
  [[nodiscard]] bool offer_next();
  [[nodiscard]] bool offer(const PeekedMessage& letter, std::size_t route);
  void end_round();
  // A sweep is as many rounds as it takes to try every route.
  void end_sweep();

  Queue& source_;
  Scheduler& scheduler_;
  PagedBacklog letters_;
  HeldRoutes routes_;
  std::optional<PeekCursor> counting_;
  PeekCursor cursor_;
  PeekCursor last_round_end_;
  std::size_t passed_ = 0;  // Stuck letters skipped in this round.
  std::size_t stuck_bytes_ = 0;
  // Hashes of the routes that are stuck: before the cursor, and before the end of the last round.
  boost::unordered_flat_set<std::size_t> stuck_routes_;
  boost::unordered_flat_set<std::size_t> earlier_stuck_routes_;
  Milliseconds interval_;
  TimePoint rests_until_;   // No round starts sooner.
  bool has_moved_ = false;  // Whether a letter has been taken in this sweep.
};

}  // namespace leveret
