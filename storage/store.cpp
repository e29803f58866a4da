#include "storage/store.h"

#include <algorithm>
#include <cassert>
#include <fmt/core.h>
#include <utility>

namespace leveret::storage {
namespace {

// Renewing a lease makes a commit, so the last one that was synced is never far behind the revisions in use.
constexpr std::uint64_t revisions_per_renewal = std::uint64_t{1} << 18U;

// Logging a put costs RocksDB about as much as this much data.
constexpr std::size_t change_cost = 256;

CommitNumber after(CommitNumber commit) { return CommitNumber{static_cast<std::uint64_t>(commit) + 1}; }

// A backup does not record how many revisions were used after it, but the clock bounds that, since it ticks faster than
// revisions are used. A date too late to keep revisions under 2^53, JavaScript's limit for whole numbers, is ignored.
std::uint64_t revision_by_clock(std::chrono::system_clock::time_point now) {
  using namespace std::chrono;
  using Ticks = duration<std::int64_t, std::ratio<1, 8'000'000>>;
  constexpr sys_days epoch{2025y / January / 1};
  constexpr sys_days end{2058y / January / 1};
  return now < epoch || now >= end ? 0 : static_cast<std::uint64_t>(floor<Ticks>(now - epoch).count());
}

// `reached` is the next revision as of the last commit. If the clock is not past it, the clock was set back or outrun,
// and only revisions beyond the lease are safe. The clock adds an offset, so that two starts on one backup differ.
std::uint64_t first_revision(const RunRecord& last_run, std::uint64_t reached, std::uint64_t by_clock) {
  if (by_clock > reached) return by_clock;
  return last_run.revision_limit + (last_run.stopped_cleanly ? 0 : by_clock % revisions_per_lease);
}

}  // namespace

Store::Store(Database& database, std::chrono::system_clock::time_point now, Mode mode)
    : database_(database), mode_(mode) {
  if (const auto record = database_.read(RunRecord::key)) {
    run_ = RunRecord::decode(record->bytes);
    if (!is_replicated()) {
      for (const Space space : spilled_spaces) database_.discard(KeyRange::of(space));
    }
  }
  const auto record = database_.read(CommitRecord::key);
  const CommitRecord last_commit = record ? CommitRecord::decode(record->bytes) : CommitRecord{0, run_.revision_limit};
  commit_index_ = last_commit.index;
  // In a cluster the last run may have had another clock, so only its lease bounds the revisions that it used.
  const std::uint64_t reached = last_commit.cluster != 0 ? run_.revision_limit : last_commit.next_revision;
  next_revision_ = first_revision(run_, reached, revision_by_clock(now));
  if (!std::exchange(run_.stopped_cleanly, false)) {
    run_.last_crashed_run = run_.run;
    run_.revisions_at_crash = next_revision_;
  }
  next_id_ = ++run_.run << id_counter_bits;
  if (next_id_ >> id_counter_bits != run_.run) throw Error("the data directory has used up its ids");
  start_revision_range();
  lease_revisions();
  if (!is_replicated()) sync_now();
}

void Store::sync_now() {
  if (const Commit* commit = can_cut() ? cut() : nullptr) {
    database_.write(*commit);
    committed();
  }
}

bool Store::predates_crash(Id id) const { return id >> id_counter_bits <= run_.last_crashed_run; }

bool Store::is_in_history(std::uint64_t revision) const {
  return std::ranges::any_of(revisions_.runs, [&](const RevisionRanges::Range& run) {
    return revision >= run.first && revision < (run.end != 0 ? run.end : next_revision_);
  });
}

void Store::start_revision_range() {
  if (const auto record = database_.read(RevisionRanges::key)) revisions_ = RevisionRanges::decode(record->bytes);
  std::vector<RevisionRanges::Range>& runs = revisions_.runs;
  if (const auto end = database_.read(RevisionRanges::end_key); end && !runs.empty())
    runs.back().end = Decoder(end->bytes).number();
  std::erase_if(runs, [](const RevisionRanges::Range& run) { return run.end <= run.first; });
  if (runs.size() == RevisionRanges::most_runs) runs.erase(runs.begin());
  runs.push_back({next_revision_, 0});
  put(RevisionRanges::key, revisions_.encode());
  stored_revision_end_ = next_revision_;
}

void Store::put_revision_end() {
  if (std::exchange(stored_revision_end_, next_revision_) == next_revision_) return;
  std::string end;
  put_number(end, next_revision_);
  put(RevisionRanges::end_key, std::move(end));
}

// Gives back the rest of the revision lease. If a timer still takes a revision, that starts a new lease.
void Store::mark_clean_stop() {
  run_.stopped_cleanly = true;
  run_.revision_limit = renew_revisions_at_ = next_revision_;
  put_run_record();
}

// Called when the id counter carries into the run number. Nothing is stored under the new ids before the run record.
void Store::lease_ids() {
  run_.run = next_id_ >> id_counter_bits;
  put_run_record();
}

void Store::lease_revisions() {
  renew_revisions_at_ = next_revision_ + revisions_per_renewal;
  run_.revision_limit = next_revision_ + revisions_per_lease;
  put_run_record();
}

void Store::put(const Key& key, Value value) {
  unwritten_bytes_ += change_cost + value.bytes.size();
  open_.add(key, std::move(value));
}

void Store::erase(const Key& key) { open_.add(key, std::nullopt); }

Value Store::read(const Key& key, CommitNumber written_in) const {
  const auto latest = [&]() -> std::optional<Value> {
    if (!is_synced(written_in)) {
      for (const ReadableCommit* commit : {&open_, &writing_}) {
        if (const Commit::Change* change = commit->find(key)) return change->value;
      }
    }
    return database_.read(key);
  };
  auto value = latest();
  if (!value) throw Damage(fmt::format("stored record {} is missing", key.describe()));
  return std::move(*value);
}

Value Store::read_cached(const Key& key, CommitNumber written_in) {
  for (const auto& [known, value] : recently_read_) {
    if (known == key) return value;
  }
  Value value = read(key, written_in);
  recently_read_.at(cache_misses_++ % recently_read_.size()) = {key, value};
  return value;
}

const Commit* Store::cut() {
  assert(can_cut());
  while (!deferred_.empty()) {
    CommitContributor& writer = deferred_.front();
    deferred_.pop_front();
    writer.write_deferred();
  }
  if (!open_.empty()) {
    put_revision_end();
    put(CommitRecord::key, CommitRecord{++commit_index_, next_revision_}.encode());
  }
  std::swap(open_, writing_);
  open_number_ = after(open_number_);
  unwritten_bytes_ = 0;
  is_writing_ = !writing_.empty() || is_replicated();
  if (is_writing_) return &writing_.commit();
  committed();
  return nullptr;
}

void Store::committed() {
  writing_.clear();
  is_writing_ = false;
  synced_ = after(synced_);
  assert(after(synced_) == open_number_);
  List<SyncWaiter> waiting;
  waiting.swap(waiters_);
  while (!waiting.empty()) {
    SyncWaiter& waiter = waiting.front();
    waiting.pop_front();
    waiter.on_sync();
  }
}

}  // namespace leveret::storage
