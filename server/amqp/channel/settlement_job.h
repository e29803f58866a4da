#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <memory>
#include <vector>

#include "server/amqp/channel/unacknowledged.h"
#include "server/base/slice.h"
#include "server/queues/suspension.h"

namespace leveret {

class Broker;
class Consuming;

// How a consumer has settled a delivery. A transaction uses `reject_now`, since its rejections may not be deferred.
enum class Settlement : std::uint8_t { acknowledge, requeue_failed, requeue_returned, reject, reject_now };

// `failure` counts only for `requeue_failed` and `reject_now`; see Queue::reject().
void apply_settlement(const Unacknowledged::Entry& entry, Settlement settlement, const Broker& broker,
                      protocol::TableView failure = {});

// A job that settles deliveries which have been taken from their channel, and goes on if the channel closes. If it
// outlasts a slice it suspends the queues that it requeues to, so all its messages are back before any is delivered.
class SettlementJob {
 public:
  // `settlements` has one element for each entry, or a single element for all. Entries may be gaps.
  SettlementJob(Consuming& channel, std::vector<Unacknowledged::Entry> entries, std::vector<Settlement> settlements);

  [[nodiscard]] bool operator()(Slice& slice);
  // Requires that the job has not begun.
  void requeue_instead() { settlements_ = {Settlement::requeue_failed}; }

 private:
  [[nodiscard]] Settlement settlement_at(std::size_t position) const {
    return settlements_[settlements_.size() > 1 ? position : 0];
  }

  void suspend_queues();

  Broker* broker_;
  Consuming* channel_;
  std::weak_ptr<const void> channel_lifetime_;
  std::vector<Unacknowledged::Entry> entries_;
  std::vector<Settlement> settlements_;
  std::size_t next_ = 0;
  bool is_suspending_ = false;
  boost::unordered_flat_map<const Queue*, Suspension> suspensions_;
};

}  // namespace leveret
