#include "server/broker/router.h"

#include <algorithm>
#include <cassert>
#include <cmath>

#include "server/base/log.h"
#include "server/broker/delayed_messages.h"
#include "server/broker/virtual_host.h"
#include "server/message/annotations.h"
#include "server/paging/paged_backlog.h"

namespace leveret {
namespace {

constexpr std::size_t bytes_per_unit_of_work = 8192;
// A further copy costs far less than a publish. Counting each in full would end the turn of a wide fanout after a few
// messages, and each consumer would get them in a write of their own.
constexpr std::size_t copies_per_unit_of_work = 16;

// Where n queues dead-letter to an exchange that feeds them all, one message becomes n! letters.
constexpr double most_copies_in_cycle = 100;
constexpr std::size_t fewest_queues_that_multiply = 3;

bool may_multiply(const Message& message, std::size_t queues) {
  return queues >= fewest_queues_that_multiply && annotation::has(message, annotation::died_in);
}

bool has_died_in(const Message& message, const Queue& queue) {
  bool found = false;
  for (const protocol::FieldValue& name : annotation::list(message, annotation::died_in))
    found |= name.payload == queue.name();
  return found;
}

}  // namespace

void Router::offer(Queue& queue, const MessagePtr& message, PublishResult& result, Admission admission) {
  if (has_died_in(*message, queue)) return;
  bool is_taken = true;
  switch (admission) {
    case Admission::unless_full: is_taken = queue.enqueue(message); break;
    case Admission::when_room: is_taken = queue.enqueue_when_room(message); break;
    case Admission::granted: queue.admit(message); break;
  }
  result.routed = true;
  result.refused |= !is_taken;
  result.needs_sync |= queue.stores(*message);
  if (reached_ != nullptr && is_taken) [[unlikely]]
    reached_->emplace_back(queue.name());
}

[[gnu::flatten]] PublishResult Router::publish(Destination& start, const MessagePtr& message, Exchange* from) {
  if (start.kind() != Destination::Kind::exchange || from != nullptr || annotation::has_extra_keys(*message))
    return search(start, message, from, RouteCache::uncacheable);
  auto& exchange = static_cast<Exchange&>(start);
  const BindingsVersion bindings_version = exchange.bindings_version();
  const auto* route = bindings_version != RouteCache::uncacheable
                          ? cache_.find(bindings_version, exchange.route_key(message->routing_key()))
                          : nullptr;
  if (route != nullptr && !may_multiply(*message, route->queues.size())) return follow(*route, exchange, message);
  return search(start, message, from, route == nullptr ? bindings_version : RouteCache::uncacheable);
}

PublishResult Router::follow(const RouteCache::Route& route, Exchange& exchange, const MessagePtr& message) {
  exchange.flow().in.add(scheduler_.now());
  exchange.flow().out.add(scheduler_.now(), route.matches);
  PublishResult result;
  for (Queue* queue : route.queues) offer(*queue, message, result, Admission::unless_full);
  count_work(1, message->image_size(), route.queues.size());
  return result;
}

void Router::publish_all(Exchange& exchange, std::span<Queue* const> queues, std::span<const MessagePtr> messages,
                         std::size_t matches, std::size_t bytes) {
  exchange.flow().in.add(scheduler_.now(), messages.size());
  exchange.flow().out.add(scheduler_.now(), matches);
  for (Queue* queue : queues) queue->enqueue_all(messages);
  count_work(messages.size(), bytes, queues.size());
}

// Only a route that leads straight to queues is cached, since any other route depends on more than one exchange.
[[gnu::noinline, gnu::flatten]] PublishResult Router::search(Destination& start, const MessagePtr& message,
                                                             Exchange* from, BindingsVersion bindings_version) {
  PublishResult result;
  const bool has_hopped = find_queues(start, message, from, result);
  if (bindings_version != RouteCache::uncacheable && !has_hopped && !queues_.empty() && cache_.make_room()) {
    RouteCache::Route route{bindings_version,
                            std::string(static_cast<Exchange&>(start).route_key(message->routing_key())),
                            std::max(arrival_.matches.size(), queues_.size())};
    for (const Hop<Queue>& hop : queues_) route.queues.push_back(hop.destination);
    cache_.add(std::move(route));
  }
  fill_queues(*message, result, Admission::unless_full);
  return result;
}

PublishResult Router::forbid(protocol::ProtocolError error) {
  error_ = std::move(error);
  return {.refused = true, .invalid = true, .forbidden = true};
}

PublishResult Router::release(Exchange& exchange, const MessagePtr& delayed) {
  const auto [message, whole] = DelayedMessages::unpack(delayed);
  PublishResult result;
  releasing_ = &exchange;
  find_queues(exchange, message, nullptr, result, whole.get());
  releasing_ = nullptr;
  fill_queues(*message, result, Admission::when_room);
  return result;
}

// The second check is for what only on_arrival() shows, such as a type's own refusal. By then an exchange may have kept
// the message. That cannot be undone and must not be repeated, so the message then waits for room where it must.
PublishResult Router::publish_to_all_or_none(Exchange& start, const MessagePtr& message, RefusalTest refuses) {
  if (const PublishResult foreseen = foresee_refusal(start, *message, refuses); foreseen.refused) return foreseen;
  PublishResult result;
  find_queues(start, message, nullptr, result);
  if (result.kept) {
    if (result.refused) log::peer_warning("one exchange refused a dead letter that another has kept");
    fill_queues(*message, result, Admission::when_room);
    result.refused = false;
    return result;
  }
  result.refused |= is_refused_by_a_queue(refuses);
  if (result.refused) {
    queues_.clear();
    delays_.clear();
  }
  fill_queues(*message, result, Admission::granted);
  return result;
}

PublishResult Router::retry(Exchange& start, const MessagePtr& letter) {
  arrival_.is_retry = true;
  const PublishResult result = publish_to_all_or_none(start, letter, &Queue::refuses_dead_letter);
  arrival_.is_retry = false;
  return result;
}

PublishResult Router::foresee_refusal(Exchange& start, const Message& message, RefusalTest refuses) {
  ++pass_;
  collect_keys(message);
  add_hop(&start, &message, nullptr);
  PublishResult result;
  while (!exchanges_.empty()) {
    Exchange& exchange = *exchanges_.back().destination;
    exchanges_.pop_back();
    if (exchange.type().delays(message) || !may_enter({&exchange, &message, nullptr}, result)) continue;
    arrival_.matches.clear();
    for (const std::string_view key : keys_) {
      if (exchange.is_default()) {
        add_hop(host_.find_queue(key), &message, nullptr);
      } else if (arrival_.matches.size() <= Arrival::most_matches) {
        exchange.type().route(key, message, arrival_.matches);
      }
    }
    for (const Binding* binding : arrival_.matches) add_hop(&binding->destination, &message, nullptr);
    if (const auto& alternate = exchange.alternate(); alternate && arrival_.matches.empty())
      add_hop(host_.find_exchange(*alternate), &message, nullptr);
  }
  result.refused |= is_refused_by_a_queue(refuses);
  queues_.clear();
  return result;
}

bool Router::is_refused_by_a_queue(RefusalTest refuses) const {
  return std::ranges::any_of(queues_, [refuses](const Hop<Queue>& hop) {
    return std::invoke(refuses, hop.destination, form_for(hop)) && !has_died_in(*hop.message, *hop.destination);
  });
}

// A letter that has died in k of n looping queues has about n^k copies by now. A queue counts as looping if it shares
// its dead-letter target with a queue that the letter has come back to. Once two different targets have led back, every
// queue that has a target counts.
[[gnu::noinline]] void Router::limit_cycle_fanout(const Message& message, PublishResult& result) {
  const DeadLetterTarget* looping_target = nullptr;
  bool has_several_targets = false;
  std::ptrdiff_t visited = 0;
  for (const Hop<Queue>& hop : queues_) {
    const std::optional<DeadLetterTarget>& target = hop.destination->settings().dead_letter;
    if (!target || !has_died_in(message, *hop.destination)) continue;
    ++visited;
    has_several_targets |= looping_target != nullptr && *looping_target != *target;
    looping_target = &*target;
  }
  if (looping_target == nullptr) return;

  const auto loops = [&](const Hop<Queue>& hop) {
    const std::optional<DeadLetterTarget>& target = hop.destination->settings().dead_letter;
    return target && (has_several_targets || *target == *looping_target);
  };
  const auto looping = std::ranges::count_if(queues_, loops);
  if (looping - visited < 2 || std::pow(looping, visited) <= most_copies_in_cycle) return;
  std::erase_if(queues_, loops);
  result.multiplies = true;
}

bool Router::find_queues(Destination& start, const MessagePtr& message, Exchange* from, PublishResult& result,
                         const Message* whole) {
  assert(exchanges_.empty() && queues_.empty());
  ++pass_;
  if (from != nullptr) std::ignore = from->visit(pass_);
  if (start.kind() == Destination::Kind::queue) {
    add_hop(&start, message.get(), nullptr);
  } else if (start.visit(pass_)) {
    pass_through({static_cast<Exchange*>(&start), message.get(), whole}, result);
  }
  const bool has_hopped = !exchanges_.empty();
  while (!exchanges_.empty()) {
    const Hop<Exchange> hop = exchanges_.back();
    exchanges_.pop_back();
    pass_through(hop, result);
  }
  return has_hopped;
}

void Router::fill_queues(const Message& published, PublishResult& result, Admission admission) {
  if (may_multiply(published, queues_.size())) limit_cycle_fanout(published, result);
  for (const Hop<Queue>& hop : queues_) offer(*hop.destination, &form_for(hop), result, admission);
  for (const auto& [exchange, message, due] : delays_) {
    exchange->delayed_messages().push(message, exchange->is_stored(), due, 0);
    result.routed = true;
    result.needs_sync |= exchange->is_stored();
  }
  delays_.clear();
  count_work(1, published.image_size(), queues_.size());
  queues_.clear();
  rewritten_.clear();
}

void Router::count_work(std::size_t messages, std::size_t bytes, std::size_t queues) {
  statistics_.routed_copies += messages * queues;
  scheduler_.count_work(messages * (1 + queues / copies_per_unit_of_work) +
                        (1 + queues) * bytes / bytes_per_unit_of_work);
}

void Router::collect_keys(const Message& message) {
  keys_.clear();
  keys_.push_back(message.routing_key());
  if (annotation::has_extra_keys(message)) annotation::add_extra_keys(message, keys_);
}

[[gnu::noinline]] bool Router::may_enter(const Hop<Exchange>& hop, PublishResult& result) {
  if (!hop.destination->keeps_values()) return true;
  protocol::MaybeError error = key_check_ != nullptr ? (*key_check_)(*hop.destination, keys_) : std::nullopt;
  if (!error) {
    error = host_.quota().check_keys(*hop.destination, *hop.message, keys_);
    if (!error) return true;
    if (!arrival_.is_retry) ++statistics_.limit_refusals[TenantLimits::cached_keys];
    result.over_limit = true;
  }
  error_ = std::move(error);
  result.refused = result.invalid = result.forbidden = true;
  return false;
}

// Only one error is kept. A limit or a permission outranks a type's error, and one that closes the channel outranks
// one that has been answered.
void Router::take_refusal(PublishResult& result) {
  arrival_.held_until.reset();
  const bool is_answered = std::exchange(arrival_.is_error_answered, false);
  protocol::MaybeError error = std::exchange(arrival_.error, {});
  result.refused = true;
  if (!error) {
    result.conflicts = true;
  } else if (is_answered) {
    result.answered = true;
    if (!result.invalid) error_ = std::move(error);
  } else {
    result.invalid = true;
    if (!result.forbidden) error_ = std::move(error);
  }
}

void Router::pass_through(const Hop<Exchange>& hop, PublishResult& result) {
  Exchange& exchange = *hop.destination;
  const TimePoint now = scheduler_.now();
  arrival_.was_held = &exchange == releasing_;
  if (!arrival_.was_held) exchange.flow().in.add(now);
  collect_keys(*hop.message);
  arrival_.matches.clear();
  if (exchange.is_default()) {
    const std::size_t before = queues_.size();
    for (const std::string_view key : keys_) add_hop(host_.find_queue(key), hop.message, hop.whole);
    return exchange.flow().out.add(now, queues_.size() - before);
  }
  if (key_check_ != nullptr || host_.quota().limits_keys()) [[unlikely]] {
    if (!may_enter(hop, result)) return;
  }
  arrival_.message = hop.message;
  arrival_.whole = hop.whole;
  arrival_.keys = keys_;
  arrival_.substitutes.clear();
  arrival_.swallowed = arrival_.refused = arrival_.is_only_routed = false;
  arrival_.has_alternate = exchange.alternate().has_value();
  exchange.type().on_arrival(arrival_);

  const Message* message = keep_alive(std::move(arrival_.message), hop.message);
  const Message* whole = keep_alive(std::move(arrival_.whole), hop.whole);
  result.needs_sync |= exchange.kept_messages().has_unsynced_changes();
  result.kept |=
      (exchange.keeps_values() || exchange.kept_messages().size() > 0) && !arrival_.is_only_routed && !arrival_.refused;
  result.routed |= arrival_.swallowed;
  if (arrival_.refused) [[unlikely]] {
    return take_refusal(result);
  }
  if (const auto due = std::exchange(arrival_.held_until, {})) [[unlikely]] {
    return delays_.push_back({&exchange, DelayedMessages::pack(*message, whole), *due});
  }
  exchange.flow().out.add(now, arrival_.matches.size() + arrival_.substitutes.size());
  for (auto& [binding, own] : arrival_.substitutes)
    add_hop(&binding->destination, keep_alive(std::move(own), nullptr), nullptr);
  for (const Binding* binding : arrival_.matches) add_hop(&binding->destination, message, whole);
  const bool is_unmatched = arrival_.matches.empty() && arrival_.substitutes.empty() && !arrival_.swallowed;
  if (const auto& alternate = exchange.alternate(); alternate && is_unmatched)
    add_hop(host_.find_exchange(*alternate), message, whole);
}

const Message* Router::keep_alive(MessagePtr message, const Message* known) {
  return message.get() == known ? known : rewritten_.emplace_back(std::move(message)).get();
}

// A long deletion takes several turns. A message that entered the queue or exchange meanwhile would be lost with it.
void Router::add_hop(Destination* destination, const Message* message, const Message* whole) {
  if (destination == nullptr || destination->is_being_removed() || !destination->visit(pass_)) return;
  if (destination->kind() == Destination::Kind::queue) {
    queues_.push_back({static_cast<Queue*>(destination), message, whole});
  } else {
    exchanges_.push_back({static_cast<Exchange*>(destination), message, whole});
  }
}

const Message& Router::form_for(const Hop<Queue>& hop) {
  return *(hop.whole != nullptr && hop.destination->settings().takes_whole_values ? hop.whole : hop.message);
}

}  // namespace leveret
