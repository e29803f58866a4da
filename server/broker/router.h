#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "server/base/scheduler.h"
#include "server/broker/route_cache.h"
#include "server/broker/statistics.h"
#include "server/exchanges/exchange_type.h"
#include "server/message/message.h"
#include "server/topology/binding.h"

namespace leveret {

class Queue;
class VirtualHost;

// The fields are bits, so that a result is built and returned in one register.
struct PublishResult {
  bool routed : 1 = false;      // The message was offered to some queue, or an exchange swallowed or delayed it.
  bool refused : 1 = false;     // A full queue or an exchange refused the message.
  bool needs_sync : 1 = false;  // The message may be confirmed only when the open commit is synced.
  bool invalid : 1 = false;     // An exchange refused the message with an error, which Router::error() returns.
  bool kept : 1 = false;        // The message passed through an exchange that keeps messages.
  bool multiplies : 1 = false;  // The message is a dead letter that skipped some queues, so as not to multiply.
  bool forbidden : 1 = false;   // The error is a limit or a permission, which a nack would hide from the publisher.
  bool over_limit : 1 = false;  // The error is a limit.
  bool conflicts : 1 = false;   // An exchange refused the message because a condition in it did not hold.
  bool answered : 1 = false;    // As `invalid`, but the exchange has sent the error in a reply.

  [[nodiscard]] bool is_taken() const { return (routed || kept) && !refused; }
};

// Takes a message through exchanges to its queues: CC and BCC keys, exchange-to-exchange hops, alternate exchanges,
// and one copy for each queue. Not re-entrant, which is why dead letters wait for the end of the operation.
class Router {
 public:
  // Returns an error if the publisher may not use these keys on this exchange.
  using KeyCheck = std::function<protocol::MaybeError(const Exchange&, std::span<const std::string_view>)>;
  using RefusalTest = bool (Queue::*)(const Message&) const;

  // While it lives, the names of the queues that take a message are added to `reached`.
  class RecordingScope {
   public:
    RecordingScope(Router& router, std::vector<std::string_view>& reached) : router_(router) {
      router.reached_ = &reached;
    }
    RecordingScope(const RecordingScope&) = delete;
    RecordingScope& operator=(const RecordingScope&) = delete;
    ~RecordingScope() { router_.reached_ = nullptr; }

   private:
    Router& router_;
  };

  // While it lives, `check`, unless it is null, is asked before a message enters any cache on its way.
  class KeyCheckScope {
   public:
    KeyCheckScope(Router& router, const KeyCheck* check) : router_(router) { router.key_check_ = check; }
    KeyCheckScope(const KeyCheckScope&) = delete;
    KeyCheckScope& operator=(const KeyCheckScope&) = delete;
    ~KeyCheckScope() { router_.key_check_ = nullptr; }

   private:
    Router& router_;
  };

  Router(VirtualHost& host, Scheduler& scheduler, RouteCache& cache, Statistics& statistics)
      : host_(host), scheduler_(scheduler), cache_(cache), statistics_(statistics) {}

  [[nodiscard]] RouteCache& cache() { return cache_; }

  // A message that comes from an exchange does not go back through it.
  PublishResult publish(Destination& start, const MessagePtr& message, Exchange* from = nullptr);
  // Gives every message to each of the queues that the cache has for them. `matches` and `bytes` are their totals.
  void publish_all(Exchange& exchange, std::span<Queue* const> queues, std::span<const MessagePtr> messages,
                   std::size_t matches, std::size_t bytes);
  // Routes a message that the exchange has delayed until now. If a queue is full, the message waits there for room.
  PublishResult release(Exchange& exchange, const MessagePtr& delayed);
  // If any queue would refuse the message, no queue gets it, and no exchange keeps or delays it.
  PublishResult publish_to_all_or_none(Exchange& start, const MessagePtr& message, RefusalTest refuses);
  // The same for a dead letter that is being held. A refusal is neither counted nor answered.
  PublishResult retry(Exchange& start, const MessagePtr& letter);

  // Returns the result of a publish that a limit or a permission has stopped.
  [[nodiscard]] PublishResult forbid(protocol::ProtocolError error);
  // Returns the error of the last publish whose result was `invalid` or `answered`.
  [[nodiscard]] const protocol::MaybeError& error() const { return error_; }

 private:
  using BindingsVersion = RouteCache::BindingsVersion;

  // Where a message is going, and in which form. The publisher or `rewritten_` keeps it alive.
  template <typename Place>
  struct Hop {
    Place* destination;
    const Message* message;
    const Message* whole;
  };

  // How a message enters its queues: unless they are full, once they have room, or at once because they have been
  // asked.
  enum class Admission : std::uint8_t { unless_full, when_room, granted };

  struct Delay {
    Exchange* exchange;
    MessagePtr message;
    TimePoint due;
  };

  // Returns true if the message went on to a second exchange. `whole` means the same as Arrival::whole.
  bool find_queues(Destination& start, const MessagePtr& message, Exchange* from, PublishResult& result,
                   const Message* whole = nullptr);

  // Asks only for matches, so that no type acts on the message.
  [[nodiscard]] PublishResult foresee_refusal(Exchange& start, const Message& message, RefusalTest refuses);
  [[nodiscard]] bool is_refused_by_a_queue(RefusalTest refuses) const;
  void limit_cycle_fanout(const Message& message, PublishResult& result);
  void fill_queues(const Message& published, PublishResult& result, Admission admission);
  [[nodiscard]] PublishResult follow(const RouteCache::Route& route, Exchange& exchange, const MessagePtr& message);
  [[nodiscard]] PublishResult search(Destination& start, const MessagePtr& message, Exchange* from,
                                     BindingsVersion bindings_version);
  void offer(Queue& queue, const MessagePtr& message, PublishResult& result, Admission admission);
  [[nodiscard]] bool may_enter(const Hop<Exchange>& hop, PublishResult& result);
  void take_refusal(PublishResult& result);
  void count_work(std::size_t messages, std::size_t bytes, std::size_t queues);
  void collect_keys(const Message& message);
  void pass_through(const Hop<Exchange>& hop, PublishResult& result);
  const Message* keep_alive(MessagePtr message, const Message* known);
  void add_hop(Destination* destination, const Message* message, const Message* whole);
  [[nodiscard]] static const Message& form_for(const Hop<Queue>& hop);

  VirtualHost& host_;
  Scheduler& scheduler_;
  RouteCache& cache_;
  Statistics& statistics_;
  std::uint64_t pass_ = 0;
  const KeyCheck* key_check_ = nullptr;
  std::vector<std::string_view>* reached_ = nullptr;
  const Exchange* releasing_ = nullptr;
  // These are reused between publishes, so that they soon stop allocating.
  std::vector<std::string_view> keys_;
  Arrival arrival_;
  std::vector<Hop<Exchange>> exchanges_;
  std::vector<Hop<Queue>> queues_;
  std::vector<Delay> delays_;
  std::vector<MessagePtr> rewritten_;
  protocol::MaybeError error_;
};

}  // namespace leveret
