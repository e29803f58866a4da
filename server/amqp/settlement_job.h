#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <memory>
#include <vector>

#include "server/amqp/unacknowledged.h"
#include "server/base/slice.h"
#include "server/queues/suspension.h"

namespace leveret {

class Broker;
class Consuming;

// What a consumer has said of a delivery. A rejection that is part of a transaction may not be put off.
enum class Verdict : std::uint8_t { acknowledge, requeue_failed, requeue_returned, reject, reject_now };

void apply_verdict(const Unacknowledged::Entry& entry, Verdict verdict, const Broker& broker);

// A job that settles deliveries which have been taken from their channel, and goes on if the channel closes. If it
// outlasts a slice it suspends the queues that it requeues to, so all its messages are back before any is delivered.
class SettlementRun {
 public:
  // There is a verdict for each entry, or one for all. Entries may be gaps.
  SettlementRun(Consuming& channel, std::vector<Unacknowledged::Entry> entries, std::vector<Verdict> verdicts);

  [[nodiscard]] bool operator()(Slice& slice);

 private:
  [[nodiscard]] Verdict verdict_at(std::size_t position) const {
    return verdicts_[verdicts_.size() > 1 ? position : 0];
  }

  void suspend_queues();

  Broker* broker_;
  Consuming* channel_;
  std::weak_ptr<const void> channel_lifetime_;
  std::vector<Unacknowledged::Entry> entries_;
  std::vector<Verdict> verdicts_;
  std::size_t next_ = 0;
  bool is_suspending_ = false;
  boost::unordered_flat_map<const Queue*, Suspension> suspensions_;
};

}  // namespace leveret
