#include "server/exchanges/last_value/exchange.h"

#include "server/exchanges/last_value/increment.h"
#include "server/exchanges/last_value/merge_patch.h"
#include "server/message/annotations.h"

namespace leveret {
namespace {

using last_value::BindingSettings;
using last_value::KeyState;
using last_value::Request;

// A merge refuses a body over the limit, so reading one byte past the limit is enough.
std::string_view json_in(const Message& message) { return message.body_start(last_value::most_json_bytes + 1); }

bool asks_for(Request::Operation operation, const Message& message) {
  Request request;
  MessagePtr copy(&message);
  return !request.read(copy) && request.operation == operation;
}

}  // namespace

protocol::MaybeError LastValueExchange::check_declaration() const {
  const std::string subject = host_.subject();
  ArgumentReader reader(host_.arguments(), subject, last_value::prefix);
  std::ignore = last_value::Settings::read(reader);
  return reader.error();
}

protocol::MaybeError LastValueExchange::check_redeclaration(protocol::TableView arguments) const {
  const std::string subject = host_.subject();
  ArgumentReader reader(arguments, subject, last_value::prefix);
  const auto received = last_value::Settings::read(reader);
  return reader.error() ? reader.error() : cache_.declared().check_same(received, subject);
}

protocol::MaybeError LastValueExchange::check_binding(std::string_view, protocol::TableView arguments) const {
  if (arguments.empty()) return std::nullopt;
  const std::string subject = "a binding of " + host_.subject();
  ArgumentReader reader(arguments, subject, last_value::prefix);
  std::ignore = BindingSettings::read(reader);
  return reader.error();
}

protocol::MaybeError LastValueExchange::check_client_binding(std::string_view key,
                                                             protocol::TableView arguments) const {
  if (auto error = check_binding(key, arguments)) return error;
  if (cache_.settings().shows_revisions || !BindingSettings::of(arguments).since) return std::nullopt;
  return refuse(protocol::ReplyCode::precondition_failed,
                "invalid arg 'x-lvc-since' for a binding of {}: the exchange has neither x-lvc-revisions nor a history",
                host_.subject());
}

bool LastValueExchange::keeps_binding(protocol::TableView arguments) const {
  return BindingSettings::of(arguments).snapshot != BindingSettings::Snapshot::only;
}

void LastValueExchange::on_arrival(Arrival& arrival) {
  if (annotation::has(*arrival.message, annotation::marker)) {
    // Another cache's reset is not passed on, since this cache drops nothing for it.
    arrival.swallowed = annotation::has(*arrival.message, annotation::barrier);
    if (!arrival.swallowed) subscribers_.add_matches(arrival.keys.front(), nullptr, false, arrival);
    return;
  }
  Request request;
  if (!prepare(arrival, request)) [[unlikely]] {
    if (request.wants_reply && !arrival.is_retry) reply(arrival, request, 0);
    return;
  }

  if (request.operation == Request::Operation::pass) {
    if (request.wants_reply) [[unlikely]]
      reply(arrival, request, 0);
    return pass(arrival);
  }
  update(arrival, request);
}

void LastValueExchange::update(Arrival& arrival, const Request& request) {
  const bool erases = request.operation == Request::Operation::erase;
  const MessagePtr deletion = erases ? last_value::without_body(arrival.message) : nullptr;
  const std::uint64_t revision = cache_.next_revision();
  bool changes_routing_key = false;
  std::optional<std::string_view> followed_key;  // The first key that has a subscriber.
  for (const std::string_view& key : arrival.keys) {
    const bool changes = erases ? erase(key, deletion, revision, arrival)
                                : put(key, arrival.whole ? arrival.whole : arrival.message, revision, arrival);
    if (&key == arrival.keys.data()) changes_routing_key = changes;
    if (!followed_key && !arrival.matches.empty()) followed_key = key;
    if (arrival.keys.size() > 1) [[unlikely]]
      match_ends_.push_back(arrival.matches.size());
  }
  if (request.wants_reply) [[unlikely]]
    reply(arrival, request, changes_routing_key ? revision : 0);
  if (arrival.keys.size() > 1) [[unlikely]]
    finish_many_keys(arrival, revision);
  label(arrival, followed_key, revision);
}

[[gnu::noinline]] void LastValueExchange::finish_many_keys(Arrival& arrival, std::uint64_t revision) {
  last_value::Subscribers::substitute_by_key(arrival, std::exchange(match_ends_, {}), [&](std::string_view key) {
    return last_value::with_revision(
        last_value::cached_as(arrival.whole ? arrival.whole : arrival.message, host_.name(), key),
        cache_.settings().shows_revisions ? revision : 0);
  });
  subscribers_.postpone_each_key(arrival);
}

bool LastValueExchange::only_removes(const Message& message) const {
  return annotation::has(message, annotation::marker) || asks_for(Request::Operation::erase, message);
}

bool LastValueExchange::only_routes(const Message& message) const {
  return asks_for(Request::Operation::pass, message);
}

std::vector<KeyChange> LastValueExchange::changes_of(std::string_view key) {
  const KeyState state = cache_.keys().find(key);
  if (state.entry == nullptr) return {};
  std::vector<KeyChange> changes = cache_.history().past_of(state, 0);
  changes.push_back(state.change());
  std::erase_if(changes, [this](const KeyChange& change) { return cache_.has_expired(change); });
  return changes;
}

MessagePtr LastValueExchange::message_of(std::string_view key, const KeyChange& change) {
  const KeyState state = cache_.keys().find(key);
  const bool is_present = state.entry != nullptr && state.entry->revision() == change.revision;
  return is_present ? cache_.keys().message(state) : cache_.history().message_of(change);
}

void LastValueExchange::on_policy_change() {
  cache_.apply_policy();
  if (!cache_.settings().shows_revisions) subscribers_.reset_resuming();
}

// Values that cannot fit go first, so that the history does not give way to them.
void LastValueExchange::on_follow_up() {
  subscribers_.send_each_key();
  Slice slice = host_.start_slice();
  while (cache_.next_evicted() != nullptr && slice.take_step()) remove(*cache_.next_evicted(), true);
  cache_.shrink_history(slice);
  if (cache_.is_over_limit()) host_.wake_by(host_.now());
}

// Each kind of work has a slice of its own, so that none can starve another.
void LastValueExchange::on_wake() {
  for (Slice slice = host_.start_slice(); cache_.next_expired() != nullptr && slice.take_step();)
    remove(*cache_.next_expired(), false);
  for (Slice slice = host_.start_slice(); cache_.next_forgotten() != nullptr && slice.take_step();) {
    const KeptMessage& deletion = *cache_.next_forgotten();
    subscribers_.send_before_forgetting(deletion);
    cache_.forget(deletion);
  }
  Slice slice = host_.start_slice();
  cache_.tidy(slice);
  if (cache_.is_over_limit()) host_.follow_up();
  subscribers_.advance_snapshots();
}

bool LastValueExchange::prepare(Arrival& arrival, Request& request) {
  // A patch from another cache is useless if this cache lacks the document, so the whole value is used instead.
  if (MessagePtr whole = std::exchange(arrival.whole, nullptr); whole && cache_.find(arrival.keys.front()) == nullptr)
    arrival.message = std::move(whole);
  protocol::MaybeError error = request.read(arrival.message);
  if (!error && arrival.keys.size() > 1 && refuse_too_many_matches(arrival)) return false;
  if (!error && request.if_revision) {
    const KeptMessage* current = cache_.find(arrival.keys.front());
    if (*request.if_revision != (current != nullptr ? current->revision() : 0)) {
      if (!arrival.is_retry) ++counts_.conflicts;
      arrival.refuse();
      return false;
    }
  }
  if (!error && request.operation == Request::Operation::merge) error = merge(arrival);
  if (!error && request.operation == Request::Operation::increment) error = increment(arrival);
  if (!error) return true;
  arrival.refuse(std::move(error));
  return false;
}

// Must be called before any key is changed.
bool LastValueExchange::refuse_too_many_matches(Arrival& arrival) {
  scratch_.clear();
  return std::ranges::any_of(arrival.keys, [&](std::string_view key) {
    if (arrival.refuse_past_limit(scratch_.size())) return true;
    subscribers_.match(key, scratch_);
    return false;
  });
}

protocol::MaybeError LastValueExchange::merge(Arrival& arrival) {
  const MessageMap& values = cache_.keys().values;
  const KeptMessage* entry = cache_.find(arrival.keys.front());
  const MessagePtr current = entry != nullptr ? values.message(*entry) : nullptr;
  std::string document;
  if (auto error = last_value::merge_patch(current ? json_in(*current) : "", json_in(*arrival.message), document))
    return error;
  arrival.whole = last_value::computed_value(*arrival.message, document);
  // Subscribers that have not been told of an expiry would apply the patch to the old document.
  if (entry == nullptr && values.find(arrival.keys.front()) != nullptr)
    arrival.message = std::exchange(arrival.whole, nullptr);
  return std::nullopt;
}

protocol::MaybeError LastValueExchange::increment(Arrival& arrival) {
  const KeptMessage* entry = cache_.find(arrival.keys.front());
  const MessagePtr current = entry != nullptr ? cache_.keys().values.message(*entry) : nullptr;
  std::string sum;
  if (auto error = last_value::add(current.get(), *arrival.message, sum)) return error;
  arrival.message = last_value::computed_value(*arrival.message, sum);
  return std::nullopt;
}

bool LastValueExchange::put(std::string_view key, const MessagePtr& value, std::uint64_t revision, Arrival& arrival) {
  // CC and BCC may name a key more than once.
  if (const KeptMessage* entry = arrival.keys.size() > 1 ? cache_.keys().values.find(key) : nullptr) {
    if (entry->revision() == revision) return false;
  }
  if (cache_.settings().skips_unchanged && cache_.renew(key, *value, revision)) {
    arrival.swallowed = true;
    return false;
  }
  ++counts_.applied;
  const std::size_t keys_before = cache_.keys().values.size();
  const KeptMessage& entry = cache_.put(key, value, revision);
  if (cache_.keys().values.size() > keys_before) subscribers_.note_new_key(key, entry);
  subscribers_.add_matches(key, &entry, false, arrival);
  return true;
}

bool LastValueExchange::erase(std::string_view key, const MessagePtr& deletion, std::uint64_t revision,
                              Arrival& arrival) {
  const KeptMessage* value = cache_.keys().values.find(key);
  subscribers_.add_matches(key, value, true, arrival);
  if (value == nullptr) return false;
  if (!is_removing_) ++counts_.applied;
  cache_.erase(*value, deletion, revision, is_evicting_);
  return true;
}

void LastValueExchange::pass(Arrival& arrival) {
  arrival.is_only_routed = true;
  for (const std::string_view key : arrival.keys) subscribers_.add_matches_of_passing(key, arrival);
  const auto may_conflate = [](const Binding* binding) { return binding->destination.may_conflate(); };
  if (arrival.matches.empty() ? !arrival.has_alternate : std::ranges::none_of(arrival.matches, may_conflate)) return;
  arrival.whole = last_value::passing_through(*arrival.message, host_.name(), arrival.keys.front());
}

void LastValueExchange::label(Arrival& arrival, std::optional<std::string_view> followed_key,
                              std::uint64_t revision) const {
  if (followed_key && (arrival.keys.size() > 1 || arrival.message->exchange() != host_.name() ||
                       annotation::has(*arrival.message, annotation::cached_as))) {
    arrival.whole = last_value::cached_as(arrival.whole ? arrival.whole : arrival.message, host_.name(), *followed_key);
  }
  if (!cache_.settings().shows_revisions || (!followed_key && !arrival.has_alternate)) return;
  arrival.message = last_value::with_revision(arrival.message, revision);
  if (arrival.whole) arrival.whole = last_value::with_revision(arrival.whole, revision);
}

// The answer carries the error, which therefore does not close the channel on which the answer may be awaited.
[[gnu::noinline]] void LastValueExchange::reply(Arrival& arrival, const Request& request, std::uint64_t revision) {
  using enum last_value::Outcome::Result;
  const protocol::MaybeError& error = arrival.error;
  arrival.is_error_answered = error.has_value();
  const KeptMessage* value = cache_.find(arrival.keys.front());
  last_value::Outcome outcome{revision != 0 ? applied : unchanged, value != nullptr ? value->revision() : 0};
  if (revision != 0) outcome.revision = revision;
  if (arrival.refused) outcome.result = error ? refused : conflict;
  if (error) outcome.error = error->cause();
  if (!arrival.refused && request.operation == Request::Operation::increment) outcome.sum = arrival.message->body();
  host_.reply(last_value::reply_to(*arrival.message, outcome));
}

// If anyone is to hear of it, the removal arrives as a deletion, and so is routed like any other.
void LastValueExchange::remove(const KeptMessage& value, bool is_evicted) {
  scratch_.clear();
  subscribers_.match(value.key(), scratch_);
  if (scratch_.empty() && !cache_.settings().shows_revisions) return cache_.erase(value, nullptr, 0, is_evicted);
  const MessagePtr notice = last_value::removal_notice(host_.name(), value.key(), is_evicted ? "evicted" : "expired");
  if (scratch_.empty()) return cache_.erase(value, notice, cache_.next_revision(), is_evicted);
  is_removing_ = true;
  is_evicting_ = is_evicted;
  host_.publish(notice);
  is_removing_ = is_evicting_ = false;
}

}  // namespace leveret
