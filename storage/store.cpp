#include "storage/store.h"

#include <fmt/core.h>

#include <algorithm>
#include <cassert>

#include "storage/coding.h"

namespace leveret::storage {
namespace {

constexpr Key run_key{Space::run};

// An id is its run's number above a counter, so one synced record at the start leases all of a run's ids.
constexpr unsigned counter_bits = 40;
// Renewed half way, which leaves hours for the sync. A crash skips the rest, so it takes over 100,000 of them before a
// revision outgrows a JavaScript number.
constexpr std::uint64_t revisions_per_lease = std::uint64_t{1} << 36U;

// A change costs RocksDB about as much as this much data.
constexpr std::size_t change_cost = 256;

CommitNumber after(CommitNumber commit) { return CommitNumber{static_cast<std::uint64_t>(commit) + 1}; }

}  // namespace

Store::Store(Database& database) : database_(database) {
  if (const auto record = database_.read(run_key)) {
    Decoder decoder(record->bytes);
    const std::uint64_t last_run = decoder.number();
    last_crashed_run_ = decoder.number();
    const bool crashed = decoder.number() == 0;
    next_revision_ = decoder.number();
    revisions_at_crash_ = decoder.number();
    if (crashed) {
      last_crashed_run_ = last_run;
      revisions_at_crash_ = next_revision_;
    }
    run_ = last_run + 1;
    database_.discard(KeyRange::of(Space::spilled_chunk));
    database_.discard(KeyRange::of(Space::spilled_journal_block));
  }
  next_id_ = run_ << counter_bits;
  lease_revisions();
  sync_now();
}

void Store::sync_now() {
  if (const Commit* commit = can_cut() ? cut() : nullptr) {
    database_.write(*commit);
    committed();
  }
}

bool Store::predates_crash(Id id) const { return id >> counter_bits <= last_crashed_run_; }

// The rest of the lease is given back. Should a timer yet take a revision, that leases again.
void Store::mark_clean_stop() {
  stopped_cleanly_ = true;
  renew_revisions_at_ = next_revision_;
  put_run_record(next_revision_);
}

void Store::lease_revisions() {
  renew_revisions_at_ = next_revision_ + revisions_per_lease / 2;
  put_run_record(next_revision_ + revisions_per_lease);
}

void Store::put_run_record(std::uint64_t revision_limit) {
  std::string record;
  put_number(record, run_);
  put_number(record, last_crashed_run_);
  put_number(record, stopped_cleanly_ ? 1 : 0);
  put_number(record, revision_limit);
  put_number(record, revisions_at_crash_);
  put(run_key, std::move(record));
}

void Store::put(const Key& key, Value value) {
  backlog_bytes_ += change_cost + value.bytes.size();
  open_.changes.push_back({key, std::move(value)});
}

void Store::erase(const Key& key) { open_.changes.push_back({key, std::nullopt}); }

Value Store::read(const Key& key, CommitNumber written_in) const {
  const auto latest = [&]() -> std::optional<Value> {
    if (!is_synced(written_in)) {
      for (const Commit* commit : {&open_, &writing_}) {
        const auto change =
            std::ranges::find(commit->changes.rbegin(), commit->changes.rend(), key, &Commit::Change::key);
        if (change != commit->changes.rend()) return change->value;
      }
    }
    return database_.read(key);
  };
  auto value = latest();
  if (!value) throw Error(fmt::format("stored record {} is missing", key.describe()));
  return std::move(*value);
}

Value Store::read_unchanging(const Key& key, CommitNumber written_in) {
  for (const auto& [known, value] : recently_read_) {
    if (known == key) return value;
  }
  Value value = read(key, written_in);
  recently_read_.at(unchanging_reads_++ % recently_read_.size()) = {key, value};
  return value;
}

const Commit* Store::cut() {
  assert(can_cut());
  while (!deferred_.empty()) {
    DeferredWriter& writer = deferred_.front();
    deferred_.pop_front();
    writer.write_deferred();
  }
  std::swap(open_, writing_);
  open_number_ = after(open_number_);
  backlog_bytes_ = 0;
  if (is_writing()) return &writing_;
  committed();
  return nullptr;
}

void Store::committed() {
  writing_.changes.clear();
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
