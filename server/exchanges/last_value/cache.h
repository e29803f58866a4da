#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "server/exchanges/last_value/history.h"
#include "server/exchanges/last_value/settings.h"

namespace leveret::last_value {

// What an x-lvc exchange keeps, under its arguments and its policy: the values and, with revisions, the deletions that
// a resuming subscriber must hear of, and the history. It sends nothing. It says what is due to go, and has the host
// call the exchange when something may be.
class Cache {
 public:
  // This many deletions are remembered, or as many as there are values, beyond which a reset costs no more.
  static constexpr std::size_t fewest_deletions_remembered = 100'000;

  explicit Cache(ExchangeHost& host);

  [[nodiscard]] const Settings& declared() const { return declared_; }
  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] Keys keys() const { return {values_, deletions_}; }
  [[nodiscard]] History& history() { return history_; }

  void recover();
  void apply_policy();

  // Returns null if the key is absent, or if its value has expired and is not yet removed.
  [[nodiscard]] const KeptMessage* find(std::string_view key) const {
    const KeptMessage* entry = values_.find(key);
    return entry != nullptr && !has_expired(*entry) ? entry : nullptr;
  }
  [[nodiscard]] bool has_expired(const KeptMessage& value) const { return values_.deadline_of(value) <= host_.now(); }
  // Whether a past change or a deletion is too old to be shown as history.
  [[nodiscard]] bool has_expired(const KeyChange& change) const {
    return std::min(change.deadline, deadline_after(change.time, settings_.ttl)) <= host_.now();
  }

  [[nodiscard]] std::uint64_t next_revision() { return starting_from(values_.next_revision()); }
  // Returns a revision that stands for the cache as it is now, or zero if revisions are not shown.
  [[nodiscard]] std::uint64_t mark_revision() {
    return settings_.shows_revisions ? starting_from(values_.mark_revision()) : 0;
  }
  // Whether the cache as it was at `revision`, with the changes that are remembered since, is the cache as it is now.
  [[nodiscard]] bool can_resume_from(std::uint64_t revision) const {
    return horizon_ != 0 && revision >= horizon_ && values_.is_in_history(revision);
  }

  const KeptMessage& put(std::string_view key, const MessagePtr& value, std::uint64_t revision);
  // If the key has a value with the same body, makes that as recent as a put would and returns true.
  [[nodiscard]] bool renew(std::string_view key, const Message& value, std::uint64_t revision);
  // `deletion` may be null unless revisions are shown. An evicted key loses its history too.
  void erase(const KeptMessage& value, const MessagePtr& deletion, std::uint64_t revision, bool is_evicted);

  // Each of these three returns null if nothing is due.
  [[nodiscard]] const KeptMessage* next_expired() const;
  [[nodiscard]] const KeptMessage* next_evicted() const;
  [[nodiscard]] const KeptMessage* next_forgotten() const;
  void forget(const KeptMessage& deletion);
  // Has the history give way to the size limit. No value is evicted for the sake of history.
  void shrink_history(Slice& slice);
  // Does the upkeep that no subscriber hears of, and asks the host for the next call.
  void tidy(Slice& slice);
  [[nodiscard]] bool is_over_limit() const {
    return values_.size() > settings_.max_keys || values_.body_bytes() + history_.past_bytes() > settings_.max_bytes;
  }

 private:
  void read_policy();
  std::uint64_t starting_from(std::uint64_t revision) {
    if (settings_.shows_revisions && horizon_ == 0) [[unlikely]] {
      horizon_ = revision;
      store_horizon();
    }
    return revision;
  }
  void store_horizon();
  void drop_deletions_unless_wanted();
  [[nodiscard]] Stamp stamp_for(const Message& value, std::uint64_t revision) const;
  void watch_limits(const KeptMessage& value);
  const KeptMessage& store_change(std::string_view key, const MessagePtr& value, const Stamp& stamp);
  void note_growth();
  void rank_values(Slice& slice);
  [[nodiscard]] const KeptMessage* first_to_expire() const;
  [[nodiscard]] TimePoint forgetting_time() const;

  ExchangeHost& host_;
  MessageMap& values_;
  MessageMap& deletions_;  // Ranked by revision.
  const Settings declared_;
  Settings settings_;
  History history_;

  // Values are ranked by their last update once a limit needs that. Those from `next_unranked_` on may have none, or be
  // oversized and not ranked so.
  bool ranks_values_ = false;
  std::optional<std::size_t> next_unranked_;
  // Every deletion after this revision is remembered. It is zero until a revision is first shown.
  std::uint64_t horizon_ = 0;
  std::uint64_t stored_horizon_ = 0;
};

}  // namespace leveret::last_value
