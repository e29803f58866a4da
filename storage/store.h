#pragma once

#include <array>
#include <boost/intrusive/list.hpp>
#include <chrono>
#include <cstdint>
#include <string>

#include "storage/commit.h"
#include "storage/database.h"
#include "storage/readable_commit.h"
#include "storage/run_record.h"

namespace leveret::storage {

template <typename Tag>
using StoreHook = boost::intrusive::list_base_hook<boost::intrusive::tag<Tag>,
                                                   boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

// Keeps changes in memory until a commit is cut, so that what is undone or replaced by then is never written.
class CommitContributor : public StoreHook<CommitContributor> {
 public:
  virtual void write_deferred() = 0;

 protected:
  ~CommitContributor() = default;
};

class SyncWaiter : public StoreHook<SyncWaiter> {
 public:
  // Called when any commit has been synced. A waiter that needs a later commit must wait again.
  virtual void on_sync() = 0;

 protected:
  ~SyncWaiter() = default;
};

// The one ordered stream of commits. Changes gather in the open commit while at most one other is being written.
// Belongs to the broker thread, and leaves the writing to its caller: cut(), Database::write(), committed().
// Invariant: every commit numbered up to synced_ survives a power cut.
class Store {
 public:
  // A replicated store's commits count as synced only once other nodes have them too, and another node may have taken
  // over at any moment. So its caller writes even the first commit, and even an empty one.
  enum class Mode : std::uint8_t { alone, replicated };

  // Starts a new run, with a record that it has not stopped cleanly. A store that is alone syncs that record, and drops
  // what the last run spilled. `now` sets the first revision.
  explicit Store(Database& database, std::chrono::system_clock::time_point now = std::chrono::system_clock::now(),
                 Mode mode = Mode::alone);

  [[nodiscard]] bool is_replicated() const { return mode_ == Mode::replicated; }

  [[nodiscard]] Id next_id() { return take_ids(1); }
  // Returns the first of `count` consecutive ids.
  [[nodiscard]] Id take_ids(std::uint64_t count) {
    next_id_ += count;
    if (next_id_ >> id_counter_bits != run_.run) [[unlikely]]
      lease_ids();
    return next_id_ - count;
  }
  // Whether a run has ended without a clean stop since `id` was given out.
  [[nodiscard]] bool predates_crash(Id id) const;
  // Revisions rise and are never reused, even after a crash or a restore. There are enough for one per message.
  [[nodiscard]] std::uint64_t next_revision() {
    if (next_revision_ >= renew_revisions_at_) [[unlikely]]
      lease_revisions();
    return next_revision_++;
  }
  [[nodiscard]] bool revision_predates_crash(std::uint64_t revision) const {
    return revision < run_.revisions_at_crash;
  }
  // Like next_revision(), and sees to it that a commit follows, even if nothing else changes.
  [[nodiscard]] std::uint64_t mark_revision() {
    if (open_.empty()) put_run_record();
    return next_revision();
  }
  // Whether the revision was given out on the way to the present data, so that no change before it has been undone.
  [[nodiscard]] bool is_in_history(std::uint64_t revision) const;

  // Requires that no client is left.
  void mark_clean_stop();

  void put(const Key& key, Value value);
  void put(const Key& key, std::string bytes) { put(key, Value::of(std::move(bytes))); }
  void erase(const Key& key);
  // Calls `writer` once, just before the open commit is cut. `expected_bytes` estimates how much it will add.
  void defer(CommitContributor& writer, std::size_t expected_bytes) {
    unwritten_bytes_ += expected_bytes;
    if (!writer.is_linked()) deferred_.push_back(writer);
  }
  // About how much the open commit would write if it were cut now.
  [[nodiscard]] std::size_t unwritten_bytes() const { return unwritten_bytes_; }

  [[nodiscard]] CommitNumber open_commit() const { return open_number_; }
  [[nodiscard]] bool is_synced(CommitNumber commit) const { return commit <= synced_; }
  void await(SyncWaiter& waiter) {
    if (!waiter.is_linked()) waiters_.push_back(waiter);
  }

  // Returns the value last put under `key`, in commit `written_in` or earlier. Throws Error if there is none.
  [[nodiscard]] Value read(const Key& key, CommitNumber written_in) const;
  // Reads a key that is put only once. The last few values are cached, for readers that go through a value in parts.
  [[nodiscard]] Value read_cached(const Key& key, CommitNumber written_in);
  // Returns how often read_cached() has missed its cache.
  [[nodiscard]] std::uint64_t cache_misses() const { return cache_misses_; }
  // Sees only what has been synced.
  void scan(const KeyRange& range, const Database::Visitor& visit) const { database_.scan(range, visit); }

  [[nodiscard]] bool is_writing() const { return is_writing_; }
  [[nodiscard]] bool can_cut() const {
    return !is_writing() && !(open_.empty() && deferred_.empty() && waiters_.empty());
  }
  // Requires can_cut(), and that no operation is half done. The commit stays unchanged until committed(). When a
  // store that is alone turns out to have nothing to write, waiters are told at once and the result is null.
  [[nodiscard]] const Commit* cut();
  // Requires that the commit last cut has been synced.
  void committed();
  // Cuts, writes and completes a commit on the caller's thread, for use before the storage thread exists.
  void sync_now();

 private:
  template <typename T>
  using List =
      boost::intrusive::list<T, boost::intrusive::base_hook<StoreHook<T>>, boost::intrusive::constant_time_size<false>>;

  void start_revision_range();
  void put_revision_end();
  void lease_ids();
  void lease_revisions();
  void put_run_record() { put(RunRecord::key, run_.encode()); }

  Database& database_;
  Mode mode_;
  RunRecord run_;
  RevisionRanges revisions_;
  std::uint64_t commit_index_ = 0;  // The index of the last commit that was cut.
  Id next_id_ = 0;
  std::uint64_t next_revision_ = 1;
  std::uint64_t stored_revision_end_ = 0;
  std::uint64_t renew_revisions_at_ = 0;

  ReadableCommit open_;
  ReadableCommit writing_;
  bool is_writing_ = false;
  CommitNumber open_number_{1};
  CommitNumber synced_{0};
  std::size_t unwritten_bytes_ = 0;
  List<CommitContributor> deferred_;
  List<SyncWaiter> waiters_;
  std::array<std::pair<Key, Value>, 4> recently_read_;
  std::uint64_t cache_misses_ = 0;
};

}  // namespace leveret::storage
