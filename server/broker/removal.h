#pragma once

#include <optional>
#include <string>
#include <vector>

#include "server/base/slice.h"
#include "server/broker/exchange.h"
#include "server/queues/purge.h"
#include "server/queues/queue.h"

namespace leveret {

// A job that removes queues and exchanges, the bindings that touch them, and any auto-delete exchange that is left with
// no binding. Each loses its bindings first, then its ready messages and consumers, and its own record last, so a crash
// part way leaves no record that refers to something deleted.
class Removal {
 public:
  explicit Removal(VirtualHost& host) : host_(&host) {}

  void add(Queue& queue);
  void add(Exchange& exchange);
  // Removes the binding at once. An auto-delete exchange that this leaves unused is removed only when the job runs.
  void remove(Binding& binding);
  // Starts the job, unless nothing has been added.
  void start() &&;

  [[nodiscard]] bool operator()(Slice& slice);
  // These two empty a virtual host. Its standard exchanges go in one step, in the commit that removes the host itself.
  [[nodiscard]] bool remove_all_but_standard(Slice& slice);
  void remove_standard();

 private:
  // Another job may destroy the exchange first, so it is looked up for each step.
  struct ExchangeName {
    std::string name;
    storage::Id id;
  };

  // Each does one step of the removal, and returns true once the queue or exchange has gone.
  [[nodiscard]] bool take_step(Queue& queue, Slice& slice);
  [[nodiscard]] bool take_step(Exchange& exchange);

  VirtualHost* host_;
  std::vector<QueuePtr> queues_;
  std::optional<Purge> purge_;  // The purge of `queues_.back()`.
  // This is a work list, not recursion, since auto-delete exchanges can form a chain of any length.
  std::vector<ExchangeName> exchanges_;
};

}  // namespace leveret
