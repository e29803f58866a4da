#include "server/mqtt/subscribing.h"

#include "server/base/log.h"
#include "server/mqtt/queues.h"

namespace leveret::mqtt {
namespace {

// `snapshot` is a value of x-lvc-snapshot, or empty for the default.
protocol::Table binding_arguments(const SubscriptionOptions& options, std::string_view snapshot) {
  return protocol::Table::build([&](protocol::FieldWriter& out) {
    write_options(out, options);
    if (!snapshot.empty()) out.name("x-lvc-snapshot").text(snapshot);
  });
}

}  // namespace

MaybeFailure authorize_filter(const ConnectionContext& connection, const Filter& filter, Exchange*& exchange) {
  const HostAccess& access = *connection.access;
  const std::string& name = connection.service.settings().exchange;
  if (const auto error = access.authorize_exchange(Right::read, name)) return failure_of(*error);
  if (const auto error = access.find_exchange(name, exchange)) return failure_of(*error);
  if (const auto error = access.authorize_key(Right::read, *exchange, filter.pattern)) return failure_of(*error);
  if (!filter.has_wildcard || exchange->type().matches_patterns()) return std::nullopt;
  return failure(Reason::wildcard_subscriptions_not_supported, "{} does not match patterns", exchange->subject());
}

std::vector<Binding*> subscriptions_of(Queue& queue, const Service& service) {
  std::vector<Binding*> bindings;
  for (Binding& binding : queue.inbound_bindings()) {
    if (binding.is_kept && binding.source.name() == service.settings().exchange) bindings.push_back(&binding);
  }
  return bindings;
}

// The user may have lost rights.
void Subscribing::resume_session() {
  Session& session = *connection_.session;
  const auto drop = [&](std::string_view name, const Failure& why) {
    log::peer_warning("MQTT client '{}' loses its subscription to '{}': {}", session.client_id(), name, why.cause);
  };
  if (Queue* queue = session.queue()) {
    for (Binding* binding : subscriptions_of(*queue, connection_.service)) {
      Exchange* exchange = nullptr;
      if (const auto refusal = authorize_filter(connection_, {binding->key}, exchange)) {
        drop(binding->key, *refusal);
        host_of(*queue).unbind(*binding);
      } else {
        connection_.subscriptions.put(binding->key, binding->arguments.view());
      }
    }
    delivering_.consume(*queue, true);
  }
  for (const auto& [share, options] : Session::Shares(session.shares())) {
    Filter filter;
    MaybeFailure refusal = filter.read("$share/" + share);
    if (!refusal) refusal = subscribe_to_share(filter, options);
    if (!refusal) continue;
    drop(share, *refusal);
    session.leave_share(share);
  }
  delivering_.start();
}

MaybeFailure Subscribing::start(const Packet& packet) {
  auto request = std::make_unique<Request>();
  if (auto refusal = request->list.read(packet, connection_.dialect.version)) return refusal;
  for (const FilterList::Item& item : request->list.items) {
    Filter filter;
    if (auto refusal = filter.read(item.filter); refusal && refusal->reason != Reason::topic_filter_invalid)
      return refusal;
    if (item.options.no_local && !filter.share.empty())
      return failure(Reason::protocol_error, "a shared subscription cannot have the option No Local");
  }
  const PacketType answer_type = request->list.subscribes ? PacketType::suback : PacketType::unsuback;
  if (auto refusal = connection_.dialect.check_fits(answer_type, 3 + request->list.items.size())) return refusal;
  request_ = std::move(request);
  counted_length_ = queue_length();
  delivering_.set_paused(true);
  return std::nullopt;
}

void Subscribing::advance(Slice& slice) {
  Broker& broker = connection_.broker;
  auto& [list, answers] = *request_;
  while (!BindingWaiter::is_linked() && !broker.is_stopping()) {
    count_replays();
    if (answers.size() == list.items.size()) return finish();
    if (broker.gate().is_flooded()) return broker.store().await(*this);
    if (!slice.take_step()) return connection_.transport.wake();
    const std::optional<Reason> reason = carry_out(list.items[answers.size()]);
    if (!reason) return broker.jobs().await(*this);
    answers.push_back(*reason);
  }
}

void Subscribing::finish() {
  connection_.hold_until_session_synced();
  write_filter_answers(connection_.outbox.back(), connection_.dialect.version, request_->list, request_->answers);
  request_.reset();
  delivering_.set_paused(false);
}

std::optional<Reason> Subscribing::carry_out(const FilterList::Item& item) {
  const Session& session = *connection_.session;
  Filter filter;
  MaybeFailure refusal = filter.read(item.filter);
  if (!request_->list.subscribes)
    return !refusal && unsubscribe(filter) ? Reason::success : Reason::no_subscription_existed;

  const bool is_shared = !filter.share.empty();
  const std::string queue_name = is_shared ? shared_queue_name(filter.share) : session_queue_name(session.client_id());
  if (is_being_removed(connection_.access->host(), queue_name)) return std::nullopt;
  if (!refusal) refusal = check_limits(filter);
  if (!refusal) refusal = is_shared ? subscribe_to_share(filter, item.options) : subscribe(filter, item, queue_name);
  if (!refusal) return static_cast<Reason>(item.options.qos);
  log::peer_warning("refusing a subscription of {}: {}", connection_.peer.address, refusal->cause);
  return refusal->reason;
}

MaybeFailure Subscribing::check_limits(const Filter& filter) const {
  const Subscriptions& own = connection_.subscriptions;
  const Session::Shares& shares = connection_.session->shares();
  const bool is_shared = !filter.share.empty();
  if (!is_shared && unsent_replays_ > most_snapshots_unsent * cached_keys())
    return failure(Reason::quota_exceeded, "too many retained messages are still to be sent to it");
  if (is_shared ? shares.contains(filter.share) : own.find(filter.pattern) != nullptr) return std::nullopt;
  if (own.size() + shares.size() >= most_subscriptions)
    return failure(Reason::quota_exceeded, "a session may have {} subscriptions", most_subscriptions);
  if (is_shared && shares.size() >= most_shares)
    return failure(Reason::quota_exceeded, "a session may have {} shared subscriptions", most_shares);
  if (!is_shared && own.wildcard_levels() + Subscriptions::wildcard_levels_of(filter.pattern) > most_wildcard_levels)
    return failure(Reason::quota_exceeded, "a session's filters with wildcards may have {} levels",
                   most_wildcard_levels);
  return std::nullopt;
}

std::uint64_t Subscribing::queue_length() const {
  const Queue* queue = connection_.session->queue();
  return queue != nullptr ? queue->ready_count() : 0;
}

std::uint64_t Subscribing::cached_keys() const {
  Exchange* exchange = connection_.access->host().find_exchange(connection_.service.settings().exchange);
  return exchange != nullptr ? exchange->kept_messages().size() : 0;
}

// Nothing is sent during a request, so what the queue has gained from one filter is its snapshot and live messages.
void Subscribing::count_replays() {
  const std::uint64_t length = queue_length();
  const std::uint64_t gained = length - std::min(length, std::exchange(counted_length_, length));
  unsent_replays_ = std::min(unsent_replays_ + std::min(gained, cached_keys()), length);
}

// A subscription that is replaced must miss nothing. A snapshot holds back live updates, so it is then a separate read.
MaybeFailure Subscribing::subscribe(const Filter& filter, const FilterList::Item& item, const std::string& queue_name) {
  Exchange* exchange = nullptr;
  if (auto refusal = authorize_filter(connection_, filter, exchange)) return refusal;
  Session& session = *connection_.session;
  Queue* queue = session.queue();
  if (auto refusal = queue != nullptr ? authorize_queue(*connection_.access, queue_name)
                                      : declare_queue(*connection_.access, queue_name, false, queue))
    return refusal;
  if (session.queue() == nullptr) session.set_queue(*queue);
  delivering_.consume(*queue, item.options.qos > 0);

  const Subscriptions::Entry* old = connection_.subscriptions.find(filter.pattern);
  const bool replaces = old != nullptr;
  Binding* replaced = replaces ? find_binding(filter.pattern, old->arguments) : nullptr;
  const bool has_snapshot = !replaces && item.retain_handling != RetainHandling::never;
  const protocol::Table arguments = binding_arguments(item.options, has_snapshot ? "" : "none");
  connection_.subscriptions.put(filter.pattern, arguments.view());
  bind(*exchange, *queue, filter.pattern, arguments);
  // The old binding goes last, since an auto-delete exchange would go with it.
  if (replaced != nullptr && replaced != find_binding(filter.pattern, arguments))
    connection_.access->host().unbind(*replaced);
  if (replaces && item.retain_handling == RetainHandling::always && exchange->keeps_values())
    bind(*exchange, *queue, filter.pattern, binding_arguments({}, "only"));
  return std::nullopt;
}

MaybeFailure Subscribing::subscribe_to_share(const Filter& filter, const SubscriptionOptions& options) {
  if (constexpr std::size_t longest = protocol::max_short_string - shared_queue_prefix.size();
      filter.share.size() > longest)
    return failure(Reason::topic_filter_invalid, "a group and its filter are longer than the limit of {} bytes",
                   longest);
  Exchange* exchange = nullptr;
  Queue* queue = nullptr;
  if (auto refusal = authorize_filter(connection_, filter, exchange)) return refusal;
  if (auto refusal = declare_queue(*connection_.access, shared_queue_name(filter.share), true, queue)) return refusal;
  if (queue->is_being_removed()) return failure(Reason::implementation_specific_error, "its queue is being deleted");
  bind(*exchange, *queue, filter.pattern, binding_arguments({}, "none"));
  connection_.session->join_share(filter.share, options);
  delivering_.consume_share(*queue, filter, options);
  return std::nullopt;
}

bool Subscribing::unsubscribe(const Filter& filter) {
  if (!filter.share.empty()) {
    delivering_.cancel_share(filter.share);
    return connection_.session->leave_share(filter.share);
  }
  const Subscriptions::Entry* old = connection_.subscriptions.find(filter.pattern);
  if (old == nullptr) return false;
  if (Binding* binding = find_binding(filter.pattern, old->arguments)) connection_.access->host().unbind(*binding);
  connection_.subscriptions.erase(filter.pattern);
  return true;
}

void Subscribing::bind(Exchange& exchange, Queue& queue, const std::string& pattern, const protocol::Table& arguments) {
  if (Binding* unfinished = VirtualHost::bind(exchange, queue, pattern, arguments.view()))
    enlist(unfinished->waiters, *this);
}

// An operator may have removed the binding, or the exchange.
Binding* Subscribing::find_binding(const std::string& pattern, const protocol::Table& arguments) const {
  Exchange* exchange = connection_.access->host().find_exchange(connection_.service.settings().exchange);
  Queue* queue = connection_.session->queue();
  if (exchange == nullptr || queue == nullptr) return nullptr;
  return exchange->find_binding({*exchange, *queue, pattern, arguments.view()});
}

}  // namespace leveret::mqtt
