#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "server/broker/binding.h"
#include "server/broker/message.h"
#include "server/exchanges/exchange_type.h"

namespace leveret {

class Queue;
class VirtualHost;

struct PublishResult {
  bool routed = false;      // It was offered to some queue.
  bool refused = false;     // Some queue was full, and refuses when it is.
  bool needs_sync = false;  // It may be confirmed only when the open commit is synced.
  bool kept = false;        // It passed through an exchange that keeps messages.

  [[nodiscard]] bool is_taken() const { return (routed || kept) && !refused; }
};

// Takes a message through exchanges to its queues: CC and BCC keys, exchange-to-exchange hops, alternate exchanges,
// and one copy for each queue. Not re-entrant, which is why dead letters wait in Followups.
class Router {
 public:
  explicit Router(VirtualHost& host) : host_(host) {}

  // A message that comes from an exchange does not go back through it.
  PublishResult publish(Destination& start, const MessagePtr& message, Exchange* from = nullptr);
  // If any queue would refuse it, no queue gets it.
  PublishResult publish_to_all_or_none(Exchange& start, const MessagePtr& message);

 private:
  void find_queues(Destination& start, const MessagePtr& message, Exchange* from, PublishResult& result);
  void fill_queues(const MessagePtr& message, PublishResult& result);
  void collect_keys(const Message& message);
  void pass_through(Exchange& exchange, const MessagePtr& message);
  void reach(Destination* destination);

  VirtualHost& host_;
  std::uint64_t pass_ = 0;
  // Kept between publishes, so that they soon stop allocating.
  std::vector<std::string_view> keys_;
  Matches matches_;
  std::vector<Exchange*> exchanges_;
  std::vector<Queue*> queues_;
};

}  // namespace leveret
