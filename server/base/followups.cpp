#include "server/base/followups.h"

#include "server/base/scheduler.h"

namespace leveret {

// Routing dead letters belongs to the step that made them, so that stage does not add to `steps_`.
[[gnu::noinline]] void Followups::run() {
  time_.reset();
  steps_ = 0;
  while (true) {
    auto* stage = std::ranges::find(stages_, false, &List<Followup>::empty);
    if (stage == stages_.end()) return;
    take_first(*stage).on_follow_up();
    if (stage != stages_.begin()) ++steps_;
  }
}

bool Followups::is_out_of_time() {
  if (!time_) time_ = scheduler_.start_slice();
  return time_->is_out_of_time();
}

}  // namespace leveret
