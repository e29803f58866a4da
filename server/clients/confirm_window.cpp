#include "server/clients/confirm_window.h"

#include <utility>

namespace leveret {

void ConfirmWindow::flush() {
  traffic_.host().broker().statistics().received_to_confirm += published_ - std::exchange(counted_, published_);
  auto run = runs_.begin();
  for (; run != runs_.end() && store_.is_synced(run->commit); ++run) {
    if (!run->refused) traffic_.count(Traffic::confirm, run->last - answered_);
    answer(std::exchange(answered_, run->last) + 1, run->last, run->refused);
  }
  runs_.erase(runs_.begin(), run);
  if (!runs_.empty()) store_.await(*this);
}

}  // namespace leveret
