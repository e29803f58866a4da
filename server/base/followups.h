#pragma once

#include <cstdint>
#include <vector>

#include "server/base/intrusive.h"
#include "server/broker/exchange.h"
#include "server/broker/router.h"
#include "server/message/dead_letter.h"
#include "server/queues/queue.h"

namespace leveret {

// Work that is done after the queues and exchanges have caught up.
class Followup : public ListHook<Followup> {
 public:
  virtual void follow_up() = 0;

 protected:
  ~Followup() = default;
};

// Work that an operation sets off but cannot do in the middle of itself: a dead letter may come back to the queue that
// is dropping it, and requeued messages must all be in place before any is delivered again.
// Invariant: run() ends every operation, so a move is never split between commits.
class Followups {
 public:
  explicit Followups(Services& services) : services_(services) {}
  // Requires that `source` has a dead-letter target.
  void dead_letter(Queue& source, MessagePtr message, DeathReason reason) {
    dead_letters_.push_back({&source, std::move(message), reason});
  }
  void catch_up(Queue& queue) { enlist(queues_, queue); }
  void catch_up(Exchange& exchange) { enlist(exchanges_, exchange); }
  void add(Followup& followup) { enlist(others_, followup); }

  [[nodiscard]] bool empty() const {
    return dead_letters_.empty() && queues_.empty() && exchanges_.empty() && others_.empty();
  }
  // True if a dead letter went to a place where it is durable only once the open commit is synced.
  bool run() { return !empty() && run_all(); }
  // For a long operation, so that its dead letters do not pile up.
  bool route_dead_letters();

  // These two send one dead letter on at once, so not from within routing. The second also holds or drops one that no
  // queue takes, and returns what run() does.
  PublishResult forward(Queue& source, const Message& message, DeathReason reason);
  bool route_now(Queue& source, const MessagePtr& message, DeathReason reason);

  // How many steps of catching up the present run() has taken.
  [[nodiscard]] std::size_t steps() const { return steps_; }
  // For work within run() that can be left to a later turn. The time runs from the first call.
  [[nodiscard]] bool is_out_of_time();

  // Those that no queue took: unroutable, refused, or in a cycle.
  [[nodiscard]] std::uint64_t dropped_dead_letters() const { return dropped_; }

 private:
  struct DeadLetter {
    QueuePtr source;
    MessagePtr message;
    DeathReason reason;
  };

  bool run_all();
  bool route(const DeadLetter& dead, bool has_time);

  Services& services_;
  std::vector<DeadLetter> dead_letters_;
  std::vector<DeadLetter> routing_;
  List<Queue, Followups> queues_;
  List<Exchange, Followups> exchanges_;
  List<Followup> others_;
  std::optional<Slice> time_;
  DeadLetterWriter writer_;
  std::uint64_t dropped_ = 0;
  std::size_t steps_ = 0;
};

}  // namespace leveret
