#pragma once

#include <cstdint>
#include <string>

#include "server/broker/trace.h"
#include "server/clients/client.h"
#include "server/clients/traffic_counter.h"
#include "server/queues/queue.h"

namespace leveret {

// How many deliveries may be unacknowledged. A limit of zero is no limit.
struct PrefetchWindow {
  std::uint16_t limit = 0;
  std::uint64_t used = 0;

  [[nodiscard]] bool is_full() const { return limit != 0 && used >= limit; }
  // Requires that the window is not full.
  [[nodiscard]] std::uint64_t room() const { return limit != 0 ? limit - used : UINT64_MAX; }
};

struct ConsumerOptions {
  std::uint16_t channel = 0;
  bool acknowledges = true;
  std::uint16_t prefetch_count = 0;
  std::int64_t priority = 0;
  Milliseconds timeout = Milliseconds::max();  // The maximum means that the queue's timeout applies.
  bool exclusive = false;
  bool paused = false;
  protocol::TableView arguments;  // Only shown to an operator.
};

// A consumer of any protocol: its client, its prefetch window and its counters. A subclass sends the deliveries.
class ClientConsumer : public Consumer {
 public:
  [[nodiscard]] Queue& queue() const { return *queue_; }
  [[nodiscard]] const std::string& tag() const { return tag_; }
  [[nodiscard]] PrefetchWindow& window() { return window_; }
  [[nodiscard]] const PrefetchWindow& window() const { return window_; }
  [[nodiscard]] Milliseconds timeout() const { return timeout_; }

  // Tells the queue that the consumer may have room again. Does nothing once it is cancelled.
  void wake() {
    if (SetHook<Subscribed>::is_linked()) queue_->wake(*this);
  }

  [[nodiscard]] ConsumerDetails details() const final {
    return {.queue = *queue_,
            .tag = tag_,
            .user = client_.user->name,
            .connection = client_.peer.name(),
            .client_name = client_.given_name(),
            .peer_host = client_.peer.remote.host,
            .peer_port = client_.peer.remote.port,
            .channel = channel_,
            .prefetch_count = window_.limit,
            .unacknowledged = window_.used,
            .timeout = timeout_,
            .arguments = arguments_.view()};
  }

 protected:
  // `client` and `traffic` must last until the consumer is cancelled.
  ClientConsumer(const Client& client, TrafficCounter& traffic, Queue& queue, std::string tag,
                 const ConsumerOptions& options)
      : Consumer(options.acknowledges, options.exclusive, options.priority, options.paused),
        traffic_(traffic),
        queue_(&queue),
        window_{options.prefetch_count},
        timeout_(options.timeout),
        client_(client),
        channel_(options.channel),
        tag_(std::move(tag)),
        arguments_(options.arguments) {}
  ~ClientConsumer() = default;

  // A delivery that is to be acknowledged takes a place in the window.
  void count_delivery(const Message& message, bool redelivered) {
    if (traffic_.host().is_tracing()) [[unlikely]]
      trace_delivery(message, redelivered);
    traffic_.count(acknowledges() ? Traffic::deliver : Traffic::deliver_no_ack, *queue_);
    if (redelivered) traffic_.count(Traffic::redeliver, *queue_);
    if (acknowledges()) ++window_.used;
  }
  // Requires a consumer that does not acknowledge, and that tracing is off.
  void count_deliveries(std::size_t count) { traffic_.count(Traffic::deliver_no_ack, *queue_, count); }

 private:
  [[gnu::noinline]] void trace_delivery(const Message& message, bool redelivered) const {
    trace::deliver(*queue_, {client_.peer.name(), channel_, client_.user->name}, message, redelivered);
  }

  TrafficCounter& traffic_;
  QueuePtr queue_;
  PrefetchWindow window_;
  Milliseconds timeout_;
  const Client& client_;
  std::uint16_t channel_;
  std::string tag_;
  protocol::Table arguments_;
};

}  // namespace leveret
