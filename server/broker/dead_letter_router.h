#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "server/base/scheduler.h"
#include "server/broker/router.h"
#include "server/message/dead_letter.h"
#include "server/queues/queue.h"

namespace leveret {

// Rewrites dead messages and sends them to their dead-letter exchanges, in the order in which they died. It does the
// dead-letter part of QueueHost, which says what each call requires.
class DeadLetterRouter final : private Followup {
 public:
  explicit DeadLetterRouter(Scheduler& scheduler) : scheduler_(scheduler) {}

  void add(Queue& source, MessagePtr message, DeathReason reason) {
    added_.push_back({&source, std::move(message), reason});
    scheduler_.followups().add(*this, Followups::Stage::dead_letters);
  }
  void route_added();
  void route(Queue& source, const MessagePtr& message, DeathReason reason);
  PublishResult offer(Queue& source, const Message& message, DeathReason reason, bool is_first_offer);
  [[nodiscard]] static std::optional<RouteBasis> basis_of(const Queue& source);

  // Rises with each letter that goes to a place where it is durable only once the open commit is synced.
  [[nodiscard]] std::uint64_t durable_moves() const { return durable_moves_; }

 private:
  struct DeadLetter {
    QueuePtr source;
    MessagePtr message;
    DeathReason reason;
  };

  void on_follow_up() override { route_added(); }
  PublishResult publish(Queue& source, const Message& message, DeathReason reason, bool is_first_offer);
  void route_or_postpone(const DeadLetter& dead, bool has_time);

  Scheduler& scheduler_;
  std::vector<DeadLetter> added_;
  std::vector<DeadLetter> routing_;
  DeadLetterWriter writer_;
  std::uint64_t durable_moves_ = 0;
};

}  // namespace leveret
