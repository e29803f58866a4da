#pragma once

#include <cstdint>

#include "server/broker/dead_letter.h"
#include "server/broker/timers.h"
#include "server/queues/message_list.h"

namespace leveret {

class Queue;

// The dead letters of an at-least-once queue that no queue has taken yet. They stay as they were, in pages of their
// source, and are offered again each second to whatever its dead-letter target then is.
class HeldLetters final : private Timer {
 public:
  // Each reason for death has a lane, above those of the priorities.
  static constexpr Lane first_lane = 256;

  explicit HeldLetters(Queue& source);

  [[nodiscard]] const MessageList& letters() const { return letters_; }
  void hold(const MessagePtr& message, DeathReason reason);
  void restore(storage::Id page_id, const storage::PageState& state);
  void erase_all() { letters_.erase_all(); }

 private:
  void on_due(TimePoint) override;

  Queue& source_;
  Services& services_;
  MessageList letters_;
};

}  // namespace leveret
