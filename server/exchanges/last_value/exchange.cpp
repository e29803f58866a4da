#include "server/exchanges/last_value/exchange.h"

#include "server/exchanges/last_value/merge_patch.h"
#include "server/message/annotations.h"

namespace leveret {
namespace {

using last_value::BindingSettings;
using last_value::Request;

// An exchange's snapshots share this limit on deferred keys, which take about 30 bytes each. A snapshot's share is
// never less than `fewest_keys_deferred`.
constexpr std::size_t most_keys_deferred = 1U << 20U;
constexpr std::size_t fewest_keys_deferred = 1024;

// A merge refuses a body over the limit, so reading one byte past the limit is enough.
std::string_view json_in(const Message& message) { return message.body_start(last_value::most_json_bytes + 1); }

}  // namespace

LastValueExchange::LastValueExchange(ExchangeHost& host)
    : host_(host), values_(host.kept_messages()), settings_(last_value::Settings::of(host.arguments())) {
  if (settings_.matches_topics) values_.orders().keep_keys_in_order();
  if (settings_.is_bounded()) values_.orders().keep_ranks_in_order();
}

void LastValueExchange::bind(const Binding& binding) {
  if (!is_pattern(binding)) return keys_.bind(binding);
  patterns_.bind(binding);
  ++pattern_count_;
}

void LastValueExchange::unbind(const Binding& binding) {
  if (!is_pattern(binding)) return keys_.unbind(binding);
  patterns_.unbind(binding);
  --pattern_count_;
  if (snapshots_.erase(&binding) > 0) std::erase(snapshot_queue_, &binding);
}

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
  return reader.error() ? reader.error() : settings_.check_same(received, subject);
}

protocol::MaybeError LastValueExchange::check_binding(std::string_view, protocol::TableView arguments) const {
  if (arguments.empty()) return std::nullopt;
  const std::string subject = "a binding of " + host_.subject();
  ArgumentReader reader(arguments, subject, last_value::prefix);
  std::ignore = BindingSettings::read(reader);
  return reader.error();
}

bool LastValueExchange::keeps_binding(protocol::TableView arguments) const {
  return BindingSettings::of(arguments).snapshot != BindingSettings::Snapshot::only;
}

bool LastValueExchange::on_new_binding(const Binding& binding) {
  const bool wants_values = BindingSettings::of(binding.arguments.view()).snapshot != BindingSettings::Snapshot::none;
  if (wants_values && is_pattern(binding)) {
    auto snapshot = std::make_unique<last_value::Snapshot>(binding, values_);
    // A new snapshot queues behind any that are running. Otherwise many that began together would each take a slice.
    if (Slice slice = host_.start_slice(); !snapshot_queue_.empty() || !advance(binding, *snapshot, slice)) {
      snapshots_.emplace(&binding, std::move(snapshot));
      snapshot_queue_.push_back(&binding);
      host_.wake_by(host_.now());
      return false;
    }
  } else if (const KeptMessage* entry = wants_values ? find(binding.key) : nullptr) {
    host_.send(binding, replay(*entry));
  }
  mark_end(binding);
  return true;
}

void LastValueExchange::on_arrival(Arrival& arrival) {
  if (annotation::has(*arrival.message, annotation::marker))
    return add_subscribers(arrival.keys.front(), nullptr, false, arrival);
  // A patch from another cache is useless if this cache lacks the document, so the whole value is used instead.
  if (MessagePtr whole = std::exchange(arrival.whole, nullptr); whole && find(arrival.keys.front()) == nullptr)
    arrival.message = std::move(whole);
  Request request;
  if (auto error = request.read(arrival.message)) return arrival.refuse(std::move(error));
  if (arrival.keys.size() > 1 && refuse_too_many_matches(arrival)) return;
  if (request.if_revision) {
    const KeptMessage* current = find(arrival.keys.front());
    if (*request.if_revision != (current != nullptr ? current->revision() : 0)) return arrival.refuse();
  }
  if (request.operation == Request::Operation::merge) {
    if (auto error = merge(arrival)) return arrival.refuse(std::move(error));
  }

  const std::uint64_t revision = values_.next_revision();
  std::optional<std::string_view> followed_key;  // The first key that has a subscriber.
  for (const std::string_view key : arrival.keys) {
    if (request.operation == Request::Operation::erase) {
      erase(key, arrival);
    } else {
      put(key, arrival.whole ? arrival.whole : arrival.message, revision, arrival);
    }
    if (!followed_key && !arrival.matches.empty()) followed_key = key;
  }
  label(arrival, followed_key, revision);
}

// Must be called before any key is changed.
bool LastValueExchange::refuse_too_many_matches(Arrival& arrival) {
  scratch_.clear();
  return std::ranges::any_of(arrival.keys, [&](std::string_view key) {
    if (arrival.refuse_past_limit(scratch_.size())) return true;
    match(key, scratch_);
    return false;
  });
}

void LastValueExchange::label(Arrival& arrival, std::optional<std::string_view> followed_key,
                              std::uint64_t revision) const {
  if (followed_key && (arrival.keys.size() > 1 || arrival.message->exchange() != host_.name())) {
    arrival.whole = last_value::cached_as(arrival.whole ? arrival.whole : arrival.message, host_.name(), *followed_key);
  }
  if (!settings_.shows_revisions) return;
  arrival.message = last_value::with_revision(arrival.message, revision);
  if (arrival.whole) arrival.whole = last_value::with_revision(arrival.whole, revision);
}

void LastValueExchange::on_follow_up() {
  for (Slice slice = host_.start_slice(); is_over_limit() && slice.take_step();)
    remove(*values_.orders().lowest_rank(), "evicted");
  if (is_over_limit()) host_.wake_by(host_.now());
}

void LastValueExchange::on_wake() {
  Slice slice = host_.start_slice();
  const auto next_deadline = [this] {
    const KeptMessage* entry = values_.orders().earliest_deadline();
    return entry != nullptr ? entry->deadline() : never;
  };
  while (next_deadline() <= host_.now() && slice.take_step()) remove(*values_.orders().earliest_deadline(), "expired");
  if (is_over_limit()) host_.follow_up();
  advance_snapshots();
  host_.wake_by(snapshot_queue_.empty() ? next_deadline() : host_.now());
}

void LastValueExchange::advance_snapshots() {
  for (Slice slice = host_.start_slice(); !snapshot_queue_.empty() && slice.take_step(); snapshot_queue_.pop_front()) {
    const Binding& binding = *snapshot_queue_.front();
    if (advance(binding, *snapshots_.at(&binding), slice)) {
      snapshots_.erase(&binding);
      mark_end(binding);
      host_.finish(binding);
    } else {
      snapshot_queue_.push_back(&binding);
    }
  }
}

const KeptMessage* LastValueExchange::find(std::string_view key) const {
  const KeptMessage* entry = values_.find(key);
  return entry != nullptr && entry->deadline() > host_.now() ? entry : nullptr;
}

protocol::MaybeError LastValueExchange::merge(Arrival& arrival) {
  const KeptMessage* entry = find(arrival.keys.front());
  const MessagePtr current = entry != nullptr ? values_.message(*entry) : nullptr;
  std::string document;
  if (auto error = last_value::merge_patch(current ? json_in(*current) : "", json_in(*arrival.message), document))
    return error;
  arrival.whole = last_value::merged_value(*arrival.message, document);
  // Subscribers that have not been told of an expiry would apply the patch to the old document.
  if (entry == nullptr && values_.find(arrival.keys.front()) != nullptr)
    arrival.message = std::exchange(arrival.whole, nullptr);
  return std::nullopt;
}

void LastValueExchange::put(std::string_view key, const MessagePtr& value, std::uint64_t revision, Arrival& arrival) {
  Stamp stamp{revision};
  if (const Milliseconds ttl = std::min(settings_.ttl, value->expiration()); ttl != Milliseconds::max()) {
    stamp.deadline = deadline_after(host_.now(), ttl);
  }
  // A value that could never fit keeps rank zero, so it is evicted first and causes no other evictions.
  if (settings_.is_bounded() && value->body_size() <= settings_.max_bytes) stamp.rank = revision;
  if (settings_.skips_unchanged && renews(key, *value, stamp)) {
    arrival.swallowed = true;
  } else {
    add_subscribers(key, &store(key, value, stamp), false, arrival);
  }
}

void LastValueExchange::erase(std::string_view key, Arrival& arrival) {
  const KeptMessage* entry = values_.find(key);
  add_subscribers(key, entry, true, arrival);
  if (entry != nullptr) values_.erase(*entry);
}

bool LastValueExchange::renews(std::string_view key, const Message& value, Stamp stamp) {
  const KeptMessage* entry = find(key);
  if (entry == nullptr || entry->body_bytes() != value.body_size()) return false;
  const MessagePtr current = values_.message(*entry);
  if (!current->has_same_body(value)) return false;
  stamp.revision = entry->revision();
  if (stamp.rank != 0 || stamp.deadline != entry->deadline()) store(key, current, stamp);
  return true;
}

const KeptMessage& LastValueExchange::store(std::string_view key, const MessagePtr& value, const Stamp& stamp) {
  const KeptMessage& entry = values_.put(key, value, stamp);
  if (stamp.deadline != never) host_.wake_by(stamp.deadline);
  if (is_over_limit()) host_.follow_up();
  return entry;
}

// Skips a binding whose snapshot has yet to send the key. A deferred key can be sent now, since it needs no disk read.
void LastValueExchange::add_subscribers(std::string_view key, const KeptMessage* entry, bool erases, Arrival& arrival) {
  if (snapshots_.empty()) return match(key, arrival.matches);
  scratch_.clear();
  match(key, scratch_);
  for (const Binding* binding : scratch_) {
    const auto found = snapshots_.find(binding);
    last_value::Snapshot* snapshot = found != snapshots_.end() ? found->second.get() : nullptr;
    arrival.swallowed |= binding->is_kept;
    if (snapshot == nullptr || !snapshot->has_deferred(entry)) {
      if (snapshot == nullptr || (binding->is_kept && !snapshot->has_yet_to_reach(key)))
        arrival.matches.push_back(binding);
    } else if (erases) {
      snapshot->cancel_deferred(entry);
    } else if (arrival.keys.size() == 1 && binding->is_kept && entry->deadline() > host_.now()) {
      snapshot->cancel_deferred(entry);
      arrival.substitutes.emplace_back(binding, replay(*entry));
    }
  }
}

MessagePtr LastValueExchange::replay(const KeptMessage& entry) const {
  const MessagePtr copy = last_value::replay_of(*values_.message(entry), entry, shown(entry.revision()), host_.now());
  return last_value::cached_as(copy, host_.name(), entry.key());
}

bool LastValueExchange::advance(const Binding& binding, last_value::Snapshot& snapshot, Slice& slice) {
  const std::size_t share =
      std::max(most_keys_deferred / std::max<std::size_t>(snapshot_queue_.size(), 1), fewest_keys_deferred);
  return snapshot.advance(slice, share, [&](const KeptMessage& entry) {
    if (entry.deadline() > host_.now()) host_.send(binding, replay(entry));
  });
}

void LastValueExchange::mark_end(const Binding& binding) {
  if (!BindingSettings::of(binding.arguments.view()).marks_end) return;
  host_.send(binding, last_value::end_marker(host_.name(), binding.key, shown(values_.next_revision())));
}

void LastValueExchange::remove(const KeptMessage& entry, std::string_view reason) {
  scratch_.clear();
  match(entry.key(), scratch_);
  if (scratch_.empty()) return values_.erase(entry);
  host_.publish(last_value::removal_notice(host_.name(), entry.key(), reason));
}

}  // namespace leveret
