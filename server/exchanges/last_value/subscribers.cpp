#include "server/exchanges/last_value/subscribers.h"

#include <boost/unordered/unordered_flat_set.hpp>

#include "server/base/log.h"
#include "server/exchanges/last_value/messages.h"

namespace leveret::last_value {
namespace {

// An exchange's snapshots share this limit on deferred keys, which take about 30 bytes each. A snapshot's share is
// never less than `fewest_keys_deferred`.
constexpr std::size_t most_keys_deferred = 1U << 20U;
constexpr std::size_t fewest_keys_deferred = 1024;
// A snapshot of a few hundred keys is finished in the step that binds it.
constexpr std::uint64_t work_at_binding = 1024;
// A snapshot whose destination is backed up is looked at again after this long.
constexpr Milliseconds backed_up_interval{5};

bool wants_only_values(const Binding* binding) {
  return binding->destination.conflates() && BindingSettings::of(binding->arguments.view()).wants_only_values;
}

}  // namespace

void Subscribers::bind(const Binding& binding) {
  if (!is_pattern(binding)) return keys_.bind(binding);
  patterns_.bind(binding);
  ++pattern_count_;
}

void Subscribers::unbind(const Binding& binding) {
  if (running_.erase(&binding) > 0 && std::erase(turns_, &binding) == 0) std::erase(waiting_, &binding);
  if (!is_pattern(binding)) return keys_.unbind(binding);
  patterns_.unbind(binding);
  --pattern_count_;
}

bool Subscribers::start(const Binding& binding) {
  if (!cache_.declared().matches_topics && has_wildcard(binding.key)) {
    log::peer_warning(
        "{} matches keys exactly, so '{}' is one key; to bind patterns, declare it with x-lvc-match=topic",
        host_.subject(), binding.key);
  }
  const BindingSettings wanted = BindingSettings::of(binding.arguments.view());
  Selection selection{wanted.since, cache_.history().is_kept() ? wanted.history : 1};
  if (selection.since &&
      !can_resume(*selection.since, wanted.resets_after_crash || binding.destination.may_conflate())) {
    selection.since.reset();
    host_.send(binding, reset_marker(host_.name(), binding.key));
  }
  if (wanted.snapshot != BindingSettings::Snapshot::none && (is_pattern(binding) || selection.history > 1)) {
    Running running{{binding, is_pattern(binding), cache_.keys(), selection}};
    // A new snapshot does only a little at once, and nothing if others are running. Otherwise many that began together
    // would each take a slice.
    Slice slice = host_.start_slice();
    slice.limit_to(work_at_binding);
    if (!turns_.empty() || !advance(binding, running, slice)) {
      if (!binding.is_kept && wanted.marks_end) running.revision = cache_.mark_revision();
      running_.emplace(&binding, std::make_unique<Running>(std::move(running)));
      turns_.push_back(&binding);
      host_.wake_by(host_.now());
      return false;
    }
  } else if (wanted.snapshot != BindingSettings::Snapshot::none) {
    const KeyState state = cache_.keys().find(binding.key);
    if (selection.has(state) && is_shown(state, selection)) send_present(binding, state);
  }
  mark_end(binding);
  return true;
}

// A subscriber may have applied updates after its revision, as a conflating queue's consumer does after its marker. A
// crash may have undone those.
bool Subscribers::can_resume(std::uint64_t revision, bool has_later_updates) const {
  return cache_.can_resume_from(revision) && !(has_later_updates && cache_.keys().values.predates_crash(revision));
}

void Subscribers::advance_snapshots() {
  const auto ready =
      std::ranges::partition(waiting_, [](const Binding* each) { return each->destination.is_backed_up(); });
  turns_.insert(turns_.end(), ready.begin(), ready.end());
  waiting_.erase(ready.begin(), ready.end());
  for (Slice slice = host_.start_slice(); !turns_.empty() && slice.take_step(); turns_.pop_front()) {
    const Binding& binding = *turns_.front();
    if (binding.destination.is_backed_up()) {
      waiting_.push_back(&binding);
    } else if (advance(binding, *running_.at(&binding), slice)) {
      mark_end(binding);
      running_.erase(&binding);
      host_.finish(binding);
    } else {
      turns_.push_back(&binding);
    }
  }
  if (!turns_.empty()) host_.wake_by(host_.now());
  if (!waiting_.empty()) host_.wake_by(host_.now() + backed_up_interval);
}

void Subscribers::mark_end(const Binding& binding) {
  if (!BindingSettings::of(binding.arguments.view()).marks_end) return;
  const auto read = binding.is_kept ? running_.end() : running_.find(&binding);
  const std::uint64_t revision = read != running_.end() ? read->second->revision : cache_.mark_revision();
  host_.send(binding, end_marker(host_.name(), binding.key, revision));
}

void Subscribers::send_before_forgetting(const KeptMessage& deletion) {
  const KeyState state{&deletion, true};
  for (const auto& [binding, running] : running_) {
    const Snapshot& snapshot = running->snapshot;
    const bool is_awaited = snapshot.selection().since && snapshot.selection().has(state) &&
                            snapshot.has_yet_to_reach(deletion.key()) && snapshot.matches(deletion.key());
    if (is_awaited || running->is_sending(deletion.key())) send_present(*binding, state);
    if (running->is_sending(deletion.key())) running->current.reset();
  }
}

void Subscribers::reset_resuming() {
  for (auto& [binding, running] : running_) {
    if (!running->snapshot.selection().since) continue;
    running = std::make_unique<Running>(Running{{*binding, is_pattern(*binding), cache_.keys(), {}}});
    host_.send(*binding, reset_marker(host_.name(), binding->key));
  }
}

// The value may have the index of a gap, or of a key that did not match, which a scan has deferred with the rest.
void Subscribers::note_new_key(std::string_view key, const KeptMessage& value) {
  if (running_.empty()) return;
  scratch_.clear();
  match(key, scratch_);
  for (const Binding* binding : scratch_) {
    if (const auto found = running_.find(binding); found != running_.end())
      found->second->snapshot.cancel_deferred(&value);
  }
}

// Skips a binding whose snapshot has yet to send the key. A deferred key can be sent now, since it needs no disk read.
void Subscribers::add_matches_amid_snapshots(std::string_view key, const KeptMessage* value, bool erases,
                                             Arrival& arrival) {
  scratch_.clear();
  match(key, scratch_);
  for (const Binding* binding : scratch_) {
    arrival.swallowed |= binding->is_kept;
    const auto found = running_.find(binding);
    if (found == running_.end()) {
      arrival.matches.push_back(binding);
      continue;
    }
    if (found->second->is_sending(key)) continue;
    Snapshot& snapshot = found->second->snapshot;
    snapshot.note_change(key);
    if (!snapshot.has_deferred(value)) {
      if (binding->is_kept && !snapshot.has_yet_to_reach(key)) arrival.matches.push_back(binding);
    } else if (erases) {
      snapshot.cancel_deferred(value);
      // A resuming subscriber may have an older value.
      if (binding->is_kept && snapshot.selection().since) arrival.matches.push_back(binding);
    } else if (arrival.keys.size() == 1 && binding->is_kept && !cache_.has_expired(*value)) {
      snapshot.cancel_deferred(value);
      const KeyState state{value};
      arrival.substitutes.emplace_back(binding, replay(key, *cache_.keys().message(state), state.change()));
    }
  }
}

// A binding that is still owed the key's value would get that older message after this one, and so is skipped.
void Subscribers::add_matches_of_passing(std::string_view key, Arrival& arrival) {
  const std::size_t before = arrival.matches.size();
  match(key, arrival.matches);
  const auto is_skipped = [&](const Binding* binding) {
    return !binding->is_kept || (!running_.empty() && owes_value(*binding, key)) || wants_only_values(binding);
  };
  const auto added = arrival.matches.begin() + static_cast<std::ptrdiff_t>(before);
  arrival.matches.erase(std::remove_if(added, arrival.matches.end(), is_skipped), arrival.matches.end());
}

void Subscribers::substitute_by_key(Arrival& arrival, std::span<const std::size_t> match_ends,
                                    const std::function<MessagePtr(std::string_view key)>& under_key) {
  boost::unordered_flat_set<const Destination*> reached;
  std::size_t begin = 0;
  for (std::size_t key = 0; key < match_ends.size(); begin = match_ends[key++]) {
    MessagePtr message;
    for (const Binding*& binding : std::span(arrival.matches).subspan(begin, match_ends[key] - begin)) {
      if (!binding->destination.conflates() || wants_only_values(binding)) continue;
      // The message itself is labelled with the first key that has any match.
      if (!reached.insert(&binding->destination).second || begin == 0) continue;
      if (!message) message = under_key(arrival.keys[key]);
      arrival.substitutes.emplace_back(std::exchange(binding, nullptr), message);
    }
  }
  std::erase(arrival.matches, nullptr);
}

void Subscribers::postpone_each_key(Arrival& arrival) {
  if (std::erase_if(arrival.matches, wants_only_values) == 0) return;
  arrival.swallowed = true;
  postponed_keys_.insert(postponed_keys_.end(), arrival.keys.begin(), arrival.keys.end());
  host_.follow_up();
}

void Subscribers::send_each_key() {
  for (const std::string& key : std::exchange(postponed_keys_, {})) {
    Matches matches;
    match(key, matches);
    for (const Binding* binding : matches) {
      if (!binding->is_kept || !wants_only_values(binding) || owes_value(*binding, key)) continue;
      if (const KeyState state = cache_.keys().find(key); state.entry != nullptr) {
        send_present(*binding, state);
      } else {
        host_.send(*binding, removal_notice(host_.name(), key, "deleted"));
      }
    }
  }
}

bool Subscribers::owes_value(const Binding& binding, std::string_view key) const {
  const auto found = running_.find(&binding);
  const KeptMessage* value = found != running_.end() ? cache_.keys().values.find(key) : nullptr;
  if (value == nullptr) return false;
  const Running& running = *found->second;
  return running.is_sending(key) || running.snapshot.has_deferred(value) || running.snapshot.has_yet_to_reach(key);
}

// A key's history is left unfinished only when the slice is over, so the snapshot visits no other before that key is
// done.
bool Subscribers::advance(const Binding& binding, Running& running, Slice& slice) {
  if (running.current && !send_history(binding, *running.current, slice)) return false;
  running.current.reset();
  const Selection& selection = running.snapshot.selection();
  const std::size_t share =
      std::max(most_keys_deferred / std::max<std::size_t>(running_.size(), 1), fewest_keys_deferred);
  const bool is_done = running.snapshot.advance(slice, share, [&](KeyState state) {
    if (!is_shown(state, selection)) return;
    if (selection.history == 1) return send_present(binding, state);
    KeyHistory current{state.entry->key(),
                       cache_.history().start_walk(state, selection.history - 1, selection.since.value_or(0))};
    if (!send_history(binding, current, slice)) running.current = std::move(current);
  });
  return is_done && !running.current;
}

// What has changed since the walk began is sent in one step with the present state, so that no update falls between.
bool Subscribers::send_history(const Binding& binding, KeyHistory& current, Slice& slice) {
  History::Walk& walk = current.walk;
  for (; walk.left > 0; cache_.history().step(walk)) {
    if (!slice.take_step()) return false;
  }
  for (; !walk.found.empty(); walk.found.pop_back()) {
    if (!slice.take_step()) return false;
    send_past(binding, current.key, walk.found.back());
  }
  const KeyState state = cache_.keys().find(current.key);
  if (state.entry == nullptr) {
    // A policy has turned revisions off, and so the key's deletion is not remembered.
    host_.send(binding, removal_notice(host_.name(), current.key, "deleted"));
    return true;
  }
  if (state.entry->revision() != walk.present) {
    for (const KeyChange& change : cache_.history().past_of(state, walk.present - 1))
      send_past(binding, current.key, change);
  }
  if (state.is_deletion || !cache_.has_expired(*state.entry)) send_present(binding, state);
  return true;
}

// A resuming subscriber must hear of a deletion however old it is.
bool Subscribers::is_shown(KeyState state, const Selection& selection) const {
  if (!state.is_deletion) return !cache_.has_expired(*state.entry);
  return selection.since || !cache_.has_expired(state.change());
}

void Subscribers::send_past(const Binding& binding, std::string_view key, const KeyChange& change) {
  if (const MessagePtr message = cache_.has_expired(change) ? nullptr : cache_.history().message_of(change))
    host_.send(binding, replay(key, *message, change));
}

void Subscribers::send_present(const Binding& binding, KeyState state) {
  host_.send(binding, replay(state.entry->key(), *cache_.keys().message(state), state.change()));
}

MessagePtr Subscribers::replay(std::string_view key, const Message& message, const KeyChange& change) const {
  const std::uint64_t revision = cache_.settings().shows_revisions ? change.revision : 0;
  return cached_as(replay_of(message, key, revision, change.deadline, host_.now()), host_.name(), key);
}

}  // namespace leveret::last_value
