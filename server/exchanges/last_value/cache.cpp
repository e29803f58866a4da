#include "server/exchanges/last_value/cache.h"

#include <algorithm>

namespace leveret::last_value {
namespace {

// A value that could never fit has this rank, so that it is evicted first and causes no other evictions.
constexpr std::uint64_t rank_of_oversized = 1;
// Expired history is hidden at once, but trimmed only this often.
constexpr Milliseconds trimming_delay{1000};

}  // namespace

Cache::Cache(ExchangeHost& host)
    : host_(host),
      values_(host.kept_messages()),
      deletions_(host.kept_deletions()),
      declared_(Settings::of(host.arguments())),
      history_(host.kept_log(), keys()) {
  deletions_.orders().keep_ranks_in_order();
  if (declared_.matches_topics) {
    values_.orders().keep_keys_in_order();
    deletions_.orders().keep_keys_in_order();
  }
  read_policy();
}

void Cache::recover() {
  if (const std::string state = host_.stored_state(); !state.empty())
    horizon_ = stored_horizon_ = storage::Decoder(state).number();
  history_.recover(horizon_);
  drop_deletions_unless_wanted();
  const KeptMessage* lowest = values_.orders().lowest_rank();
  if ((lowest != nullptr && lowest->stamp().rank == 0) || values_.body_bytes() > settings_.max_bytes)
    next_unranked_ = 0;
}

void Cache::apply_policy() {
  read_policy();
  drop_deletions_unless_wanted();
  host_.wake_by(host_.now());
}

// The argument's TTL is in each value's stored deadline. The policy's is not, so changing it rewrites nothing.
void Cache::read_policy() {
  settings_ = declared_.under(host_.policy());
  const bool policy_has_ttl = settings_.ttl < declared_.ttl;
  values_.limit_age(policy_has_ttl ? settings_.ttl : Milliseconds::max());
  history_.set_depth(settings_.history.value_or(1));
  if (!settings_.is_bounded() && !policy_has_ttl) return;
  values_.orders().keep_ranks_in_order();
  const bool had_ranks = std::exchange(ranks_values_, true);
  if (values_.size() > 0 && (!had_ranks || values_.body_bytes() > settings_.max_bytes)) next_unranked_ = 0;
}

void Cache::store_horizon() {
  if (std::exchange(stored_horizon_, horizon_) == horizon_) return;
  std::string state;
  if (horizon_ != 0) storage::put_number(state, horizon_);
  host_.store_state(std::move(state));
}

void Cache::drop_deletions_unless_wanted() {
  if (settings_.shows_revisions) return;
  deletions_.erase_all();
  horizon_ = 0;
  store_horizon();
}

const KeptMessage& Cache::put(std::string_view key, const MessagePtr& value, std::uint64_t revision) {
  const Stamp stamp = stamp_for(*value, revision);
  const KeptMessage& entry =
      settings_.shows_revisions ? store_change(key, value, stamp) : values_.put(key, value, stamp);
  watch_limits(entry);
  return entry;
}

bool Cache::renew(std::string_view key, const Message& value, std::uint64_t revision) {
  const KeptMessage* entry = find(key);
  if (entry == nullptr || entry->body_bytes() != value.body_size()) return false;
  const MessagePtr current = values_.message(*entry);
  if (!current->has_same_body(value)) return false;
  Stamp stamp = stamp_for(value, revision);
  if (!ranks_values_ && stamp.deadline == entry->deadline()) return true;
  if (stamp.rank == 0) stamp.rank = revision;
  stamp.revision = entry->revision();
  watch_limits(values_.put(key, current, stamp));
  return true;
}

void Cache::erase(const KeptMessage& value, const MessagePtr& deletion, std::uint64_t revision, bool is_evicted) {
  if (!settings_.shows_revisions) return values_.erase(value);
  const bool extends_history = history_.is_kept() && !is_evicted;
  if (!extends_history) history_.forget({&value});
  const History::Chain chain = extends_history ? history_.detach({&value}) : History::Chain();
  const KeptMessage& entry = deletions_.put(value.key(), deletion, {revision, revision});
  values_.erase(value);
  if (extends_history) history_.append(chain, {&entry, true}, *deletion);
  host_.wake_by(forgetting_time());
  note_growth();
}

Stamp Cache::stamp_for(const Message& value, std::uint64_t revision) const {
  Stamp stamp{revision};
  if (const Milliseconds ttl = std::min(declared_.ttl, value.expiration()); ttl != Milliseconds::max())
    stamp.deadline = deadline_after(host_.now(), ttl);
  if (ranks_values_) stamp.rank = value.body_size() <= settings_.max_bytes ? revision : rank_of_oversized;
  return stamp;
}

void Cache::watch_limits(const KeptMessage& value) {
  if (value.deadline() == never && !ranks_values_) return;
  host_.wake_by(values_.deadline_of(value));
  if (is_over_limit()) host_.follow_up();
}

[[gnu::noinline]] const KeptMessage& Cache::store_change(std::string_view key, const MessagePtr& value,
                                                         const Stamp& stamp) {
  const KeyState before = keys().find(key);
  const History::Chain chain = history_.is_kept() ? history_.detach(before) : History::Chain();
  const bool was_deleted = before.is_deletion && before.entry != nullptr;
  // Recovery finds a key's earlier records only if the key is in a map, so one that comes back is written at once.
  const KeptMessage& entry = history_.is_kept() && !was_deleted ? values_.put_postponed(key, value, stamp, host_.now())
                                                                : values_.put(key, value, stamp);
  if (was_deleted) deletions_.erase(*before.entry);
  if (history_.is_kept()) {
    history_.append(chain, {&entry}, *value);
    note_growth();
  }
  return entry;
}

void Cache::note_growth() {
  if (is_over_limit()) host_.follow_up();
  if (history_.is_sweeping()) host_.wake_by(deadline_after(host_.now(), trimming_delay));
}

// Under a policy's TTL, the least recently updated value is the first to reach it.
const KeptMessage* Cache::first_to_expire() const {
  const KeptMessage* earliest = values_.orders().earliest_deadline();
  const KeptMessage* oldest = values_.orders().lowest_rank();
  if (earliest == nullptr || oldest == nullptr) return earliest != nullptr ? earliest : oldest;
  return values_.deadline_of(*oldest) < values_.deadline_of(*earliest) ? oldest : earliest;
}

const KeptMessage* Cache::next_expired() const {
  const KeptMessage* first = first_to_expire();
  return first != nullptr && has_expired(*first) ? first : nullptr;
}

const KeptMessage* Cache::next_evicted() const {
  const bool has_too_much = values_.size() > settings_.max_keys || values_.body_bytes() > settings_.max_bytes;
  return has_too_much && !next_unranked_ ? values_.orders().lowest_rank() : nullptr;
}

// A deleted key's history hangs from its deletion, which is therefore kept for as long as the history may be.
TimePoint Cache::forgetting_time() const {
  const KeptMessage* oldest = deletions_.orders().lowest_rank();
  if (oldest == nullptr) return never;
  if (deletions_.size() > std::max(fewest_deletions_remembered, values_.size())) return host_.now();
  return deadline_after(oldest->put_at(),
                        std::max(settings_.delete_memory, history_.is_kept() ? settings_.ttl : Milliseconds::zero()));
}

const KeptMessage* Cache::next_forgotten() const {
  return forgetting_time() <= host_.now() ? deletions_.orders().lowest_rank() : nullptr;
}

// The horizon is stored by tidy(), which follows in the same operation.
void Cache::forget(const KeptMessage& deletion) {
  horizon_ = std::max(horizon_, deletion.revision());
  history_.forget({&deletion, true});
  deletions_.erase(deletion);
}

void Cache::shrink_history(Slice& slice) {
  const std::uint64_t room = settings_.max_bytes - std::min(settings_.max_bytes, values_.body_bytes());
  while (history_.past_bytes() > room && slice.take_step()) history_.shrink();
}

void Cache::rank_values(Slice& slice) {
  if (!next_unranked_) return;
  for (std::size_t& index = *next_unranked_; index < values_.end_index(); ++index) {
    if (!slice.take_step()) return;
    const KeptMessage* entry = values_.at_index(index);
    if (entry == nullptr) continue;
    const std::uint64_t rank = entry->stamp().rank > rank_of_oversized ? entry->stamp().rank : entry->revision();
    values_.set_rank(*entry, entry->body_bytes() <= settings_.max_bytes ? rank : rank_of_oversized);
  }
  next_unranked_.reset();
}

void Cache::tidy(Slice& slice) {
  store_horizon();
  rank_values(slice);
  const TimePoint now = host_.now();
  const bool has_ttl = settings_.ttl < longest_wait;
  if (!history_.tidy(has_ttl ? now - settings_.ttl : TimePoint::min(), slice) || next_unranked_)
    return host_.wake_by(now);

  if (has_ttl) host_.wake_by(deadline_after(history_.oldest_time(), settings_.ttl + trimming_delay));
  if (const KeptMessage* first = first_to_expire()) host_.wake_by(values_.deadline_of(*first));
  host_.wake_by(forgetting_time());
}

}  // namespace leveret::last_value
