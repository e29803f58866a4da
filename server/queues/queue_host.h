#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "server/message/dead_letter.h"
#include "server/paging/paging_context.h"
#include "server/paging/usage.h"
#include "server/queues/held_routes.h"
#include "server/queues/queue_statistics.h"
#include "server/topology/queue_settings.h"

namespace leveret {

class Queue;

// A letter in `conflict` has a condition that does not hold, as in a compare-and-set. Later ones may pass it, since
// that condition keeps it from overwriting them.
enum class OfferResult : std::uint8_t { taken, route_stuck, conflict };

// All that a queue sees of the broker.
class QueueHost {
 public:
  [[nodiscard]] virtual PagingContext& paging() = 0;
  // Returns a name in the form that errors use: "queue 'jobs' in vhost '/'".
  [[nodiscard]] virtual std::string describe(std::string_view kind, std::string_view name) const = 0;
  // Returns the count in which the queue keeps its messages.
  [[nodiscard]] virtual Usage& usage() = 0;
  [[nodiscard]] virtual Losses& all_losses() = 0;
  [[nodiscard]] bool is_tracing() const { return is_tracing_; }
  virtual void trace_drop(const Queue& queue, const Message& message, DropReason reason) = 0;
  // Returns the settings that the queue's arguments and the current policies give.
  [[nodiscard]] virtual QueueSettings settings_of(const QueueDefinition& definition) const = 0;
  // Whether the named exchange keeps last values, and keeps them through a restart.
  [[nodiscard]] virtual bool is_durable_cache(std::string_view exchange) const = 0;
  // Returns a number from 0 to 1, for jitter.
  [[nodiscard]] virtual double random_fraction() = 0;
  // Starts a job that deletes the queue.
  virtual void remove_queue(Queue& queue) = 0;

  // The letter is routed before the operation ends. Requires that `source` has a dead-letter target.
  virtual void add_dead_letter(Queue& source, MessagePtr message, DeathReason reason) = 0;
  // The next three functions route at once, so they must not be called from within routing.
  // Routes the letters added so far, so that a long operation does not pile them up.
  virtual void route_dead_letters() = 0;
  // If no queue takes the letter, `source` holds it or it is dropped.
  virtual void route_dead_letter(Queue& source, const MessagePtr& message, DeathReason reason) = 0;
  // Unless it is taken, the letter stays with the caller.
  [[nodiscard]] virtual OfferResult offer_dead_letter(Queue& source, const Message& message, DeathReason reason) = 0;
  // Returns nullopt if `source` has no dead-letter exchange, or that exchange does not exist.
  [[nodiscard]] virtual std::optional<RouteBasis> dead_letter_basis(const Queue& source) const = 0;

 protected:
  ~QueueHost() = default;

  bool is_tracing_ = false;
};

}  // namespace leveret
