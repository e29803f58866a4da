#include "server/broker/removal.h"

#include "server/broker/broker.h"
#include "server/broker/topology_events.h"
#include "server/broker/virtual_host.h"
#include "server/exchanges/built_in.h"

namespace leveret {

// A removal cannot be cancelled, so it is announced at its start, while it is known who asked for it.
void Removal::add(Queue& queue) {
  if (!queue.is_being_removed()) events::queue_deleted(queue);
  queue.mark_being_removed();
  queues_.emplace_back(&queue);
}

void Removal::add(Exchange& exchange) {
  if (!exchange.is_being_removed()) events::exchange_deleted(exchange);
  exchange.mark_being_removed();
  exchanges_.push_back({exchange.name(), exchange.id()});
}

void Removal::remove(Binding& binding) {
  Exchange& source = binding.source;
  host_->broker().catalog().remove(binding);
  if (binding.is_finished) events::binding_deleted(binding);
  source.remove_binding(binding);
  if (source.is_abandoned()) add(source);
}

void Removal::start() && {
  if (queues_.empty() && exchanges_.empty()) return;
  VirtualHost* host = host_;
  host->broker().jobs().run(std::move(*this), {.uses = host});
}

bool Removal::operator()(Slice& slice) {
  while (!queues_.empty()) {
    if (!slice.take_step()) return false;
    if (!take_step(*queues_.back(), slice)) continue;
    purge_.reset();
    queues_.pop_back();
  }
  while (!exchanges_.empty()) {
    if (!slice.take_step()) return false;
    Exchange* exchange = host_->find_exchange(exchanges_.back().name);
    if (exchange == nullptr || exchange->id() != exchanges_.back().id || take_step(*exchange)) exchanges_.pop_back();
  }
  return true;
}

bool Removal::remove_all_but_standard(Slice& slice) {
  while ((*this)(slice)) {
    if (!host_->queues().empty()) {
      add(static_cast<Queue&>(*host_->queues().begin()));
      continue;
    }
    const auto exchange = std::ranges::find_if(host_->exchanges(), [](const Destination& each) {
      return std::ranges::count(standard_exchanges, each.name(), &StandardExchange::name) == 0;
    });
    if (exchange == host_->exchanges().end()) return true;
    add(static_cast<Exchange&>(*exchange));
  }
  return false;
}

void Removal::remove_standard() {
  for (Destination& exchange : host_->exchanges()) add(static_cast<Exchange&>(exchange));
  Slice whole = host_->broker().scheduler().start_untimed_slice();
  std::ignore = (*this)(whole);
}

bool Removal::take_step(Queue& queue, Slice& slice) {
  if (queue.is_deleted()) return true;
  if (!queue.inbound_bindings().empty()) {
    remove(*queue.inbound_bindings().begin());
    return false;
  }
  if (queue.stream() != nullptr && !queue.stream()->drop_some()) return false;
  if (!queue.finish_dead_lettering(slice)) return false;
  if (!purge_ && queue.purgeable_count() > 0) purge_.emplace(queue);
  if (purge_ && !(*purge_)(slice)) return false;
  while (queue.consumers().count() > 0) {
    if (!slice.take_step()) return false;
    queue.cancel_any_consumer();
  }
  host_->erase(queue);
  return true;
}

bool Removal::take_step(Exchange& exchange) {
  if (exchange.has_bindings()) {
    remove(*exchange.bindings().begin());
  } else if (!exchange.inbound_bindings().empty()) {
    remove(*exchange.inbound_bindings().begin());
  } else if (exchange.erase_some_messages()) {
    host_->erase(exchange);
    return true;
  }
  return false;
}

}  // namespace leveret
