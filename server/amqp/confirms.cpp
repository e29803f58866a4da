#include "server/amqp/confirms.h"

namespace leveret {

void Confirms::flush() {
  auto run = runs_.begin();
  for (; run != runs_.end() && store_.is_synced(run->commit); ++run) {
    const bool multiple = run->last_tag > confirmed_ + 1;
    if (!run->refused) scope_.count(Traffic::confirm, run->last_tag - confirmed_);
    confirmed_ = run->last_tag;
    if (run->refused) {
      scope_.send(protocol::BasicNack{confirmed_, multiple, false});
    } else {
      scope_.send(protocol::BasicAck{confirmed_, multiple});
    }
  }
  runs_.erase(runs_.begin(), run);
  if (!runs_.empty()) store_.await(*this);
}

}  // namespace leveret
