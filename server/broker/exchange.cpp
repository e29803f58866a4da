#include "server/broker/exchange.h"

#include <boost/container_hash/hash.hpp>

#include "server/broker/broker.h"
#include "server/broker/delayed_messages.h"
#include "server/broker/removal.h"
#include "server/broker/topology_events.h"
#include "server/broker/virtual_host.h"

namespace leveret {

Exchange::Exchange(VirtualHost& host, storage::Id id, ExchangeDefinition definition, const ExchangeFactory& make_type)
    : Destination(Kind::exchange, id, definition.durable),
      host_(host),
      scheduler_(host.broker().scheduler()),
      definition_(std::move(definition)),
      kept_(host.paging(), id, definition_.durable),
      type_(make_type(*this)),
      keeps_values_(type_->keeps_values()) {
  kept_.set_exchange(definition_.name);
  kept_.count_in(keeps_values_ ? host.quota().values : host.quota().queued);
  choose_alternate();
  invalidate_routes();
}

Exchange::~Exchange() = default;

void Exchange::invalidate_routes() {
  const ExchangeType::Basis basis = type_->basis();
  bindings_version_ =
      basis != ExchangeType::Basis::message ? host_.router().cache().next_version() : RouteCache::uncacheable;
  ignores_keys_ = basis == ExchangeType::Basis::nothing;
}

void Exchange::for_each_reachable(const std::function<bool(const Exchange&)>& visit) const {
  if (bindings_per_exchange_.empty() && !alternate_) {
    visit(*this);
    return;
  }
  boost::unordered_flat_set<const Exchange*> seen{this};
  std::vector unvisited{this};
  const auto reach = [&](const Exchange* next) {
    if (next != nullptr && seen.insert(next).second) unvisited.push_back(next);
  };
  while (!unvisited.empty()) {
    const Exchange& exchange = *unvisited.back();
    unvisited.pop_back();
    if (!visit(exchange)) return;
    for (const auto& bound : exchange.bindings_per_exchange_) reach(static_cast<const Exchange*>(bound.first));
    if (exchange.alternate_) reach(host_.find_exchange(*exchange.alternate_));
  }
}

protocol::MaybeError Exchange::check_redeclaration(const ExchangeDefinition& received) const {
  if (auto error = check_equivalent(received, definition_, subject())) return error;
  return type_->check_redeclaration(received.arguments.view());
}

void Exchange::apply_policy() {
  choose_alternate();
  type_->on_policy_change();
}

void Exchange::choose_alternate() {
  alternate_ = definition_.arguments.view()["alternate-exchange"].as_text();
  if (!alternate_) alternate_ = policy()["alternate-exchange"].as_text();
}

void Exchange::recover() {
  kept_.recover();
  if (deletions_) deletions_->recover();
  if (log_) log_->recover();
  type_->on_recovered();
  wake_by(scheduler_.now());
}

void Exchange::on_follow_up() {
  if (delayed_) delayed_->release();
  type_->on_follow_up();
}

void Exchange::delete_value(const KeptMessage& entry) {
  if (const MessagePtr deletion = type_->deletion_of(entry.key())) return publish(deletion);
  kept_.erase(entry);
}

bool Exchange::erase_some_messages() {
  if (delayed_ && delayed_->list().erase_first_page()) return false;
  if (log_ && !log_->erase_some()) return false;
  kept_.erase_all();
  if (deletions_) deletions_->erase_all();
  store_state({});
  return true;
}

PagedBacklog& Exchange::delayed_messages() {
  if (!delayed_) delayed_ = std::make_unique<DelayedMessages>(*this);
  return delayed_->list();
}

std::string Exchange::subject() const { return host_.describe("exchange", name()); }

TimePoint Exchange::now() const { return scheduler_.now(); }

protocol::TableView Exchange::policy() const { return definition_of(host_.policies().for_exchange(name())); }

MessageMap& Exchange::kept_deletions() {
  if (!deletions_)
    deletions_ = std::make_unique<MessageMap>(host_.paging(), id(), is_stored(), MessageMap::Content::deletions);
  return *deletions_;
}

MessageLog& Exchange::kept_log() {
  if (!log_) log_ = std::make_unique<MessageLog>(host_.paging(), host_.usage(), id(), is_stored());
  return *log_;
}

std::string Exchange::stored_state() const {
  std::string state;
  host_.broker().store().scan(storage::KeyRange::of(state_key().space, id()),
                              [&](const storage::Key&, std::string_view bytes) { state = bytes; });
  return state;
}

void Exchange::store_state(std::string bytes) {
  if (!is_stored()) return;
  if (bytes.empty()) return host_.broker().store().erase(state_key());
  host_.broker().store().put(state_key(), std::move(bytes));
}

void Exchange::reply(const MessagePtr& message) {
  if (Queue* queue = host_.find_queue(message->routing_key()))
    host_.broker().replies().add(*queue, message, kept_.has_unsynced_changes());
}

void Exchange::send(const Binding& binding, const MessagePtr& message) {
  host_.router().publish(binding.destination, message, this);
}

void Exchange::publish(const MessagePtr& message) { host_.router().publish(*this, message); }

void Exchange::finish(const Binding& binding) {
  Binding& own = *find_binding(binding);
  if (!own.is_kept) {
    remove_binding(own);
    if (!is_abandoned()) return;
    // The exchange is removed later, because its type's code is still running.
    Removal removal(host_);
    removal.add(*this);
    return scheduler_.jobs().run_later(std::move(removal), {.uses = &host_});
  }
  own.is_finished = true;
  host_.broker().catalog().add(host_, own);
  events::binding_created(own);
  while (!own.waiters.empty()) take_first(own.waiters).on_binding_done();
}

void Exchange::follow_up() { scheduler_.followups().add(*this, Followups::Stage::exchanges); }

// A time in the past is raised to now, behind the timers already due, so that one exchange cannot starve the others.
void Exchange::wake_by(TimePoint time) {
  time = std::max(time, scheduler_.now());
  if (time < due()) scheduler_.message_deadlines().arm(*this, time);
}

Slice Exchange::start_slice() { return scheduler_.start_slice(host_.broker().limits().work_per_exchange_slice); }

std::pair<Binding&, bool> Exchange::add_binding(std::unique_ptr<Binding> binding) {
  const auto [position, added] = bindings_.insert(std::move(binding));
  Binding& kept = **position;
  if (added) {
    kept.serial = host_.broker().store().next_id();
    kept.destination.inbound_bindings().push_back(kept);
    bindings_in_order_.push_back(kept);
    if (kept.destination.kind() == Kind::exchange) ++bindings_per_exchange_[&kept.destination];
    type_->bind(kept);
    invalidate_routes();
  }
  return {kept, added};
}

Binding* Exchange::find_binding(const Binding& like) const {
  const auto found = bindings_.find(&like);
  return found != bindings_.end() ? found->get() : nullptr;
}

void Exchange::remove_binding(Binding& binding) {
  has_lost_binding_ |= binding.is_kept;
  if (binding.destination.kind() == Kind::exchange && --bindings_per_exchange_[&binding.destination] == 0)
    bindings_per_exchange_.erase(&binding.destination);
  type_->unbind(binding);
  invalidate_routes();
  while (!binding.waiters.empty()) take_first(binding.waiters).on_binding_done();
  bindings_.erase(bindings_.find(&binding));
}

std::size_t Exchange::SameBinding::hash(const Binding& binding) {
  std::size_t seed = binding.destination.id();
  boost::hash_combine(seed, NameHash()(binding.key));
  boost::hash_combine(seed, NameHash()(binding.arguments.view().bytes()));
  return seed;
}

bool Exchange::SameBinding::equal(const Binding& left, const Binding& right) {
  if (!left.is_kept || !right.is_kept) return &left == &right;
  return &left.destination == &right.destination && left.key == right.key && left.arguments == right.arguments;
}

}  // namespace leveret
