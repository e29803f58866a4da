#include "server/cluster/replica.h"

#include <algorithm>
#include <utility>

namespace leveret::cluster {

using storage::Commit;
using storage::CommitRecord;
using storage::KeyRange;
using storage::Space;

std::array<KeyRange, 3> StoredState::ranges() {
  return {KeyRange::of(Space::commit), KeyRange::of(Space::run), KeyRange::of(Space::recent_keys)};
}

// A database that has been used outside its cluster still has a key log, which no longer describes it.
void StoredState::read(const storage::Key& key, std::string_view value) {
  if (key.space == Space::commit) {
    commit = CommitRecord::decode(value);
  } else if (key.space == Space::run) {
    has_data = true;
  } else if (commit.cluster != 0) {
    recent.push_back(KeyLog::Entry::decode(value));
    std::ranges::sort(recent, {}, [](const KeyLog::Entry& entry) { return entry.header.index; });
  }
}

// The half of a replica that runs on the disk's thread.
class Replica::Writer {
 public:
  explicit Writer(Disk& disk) : disk_(disk) {}

  [[nodiscard]] DiskId open() {
    const DiskId id = disk_.open();
    record_ = read_state().commit;
    return id;
  }

  [[nodiscard]] StoredState read_state() {
    StoredState state;
    for (const KeyRange& range : StoredState::ranges()) {
      disk_.database().scan(range, [&](const storage::Key& key, std::string_view value) { state.read(key, value); });
    }
    return state;
  }

  void promise(ClusterId cluster, Term term) {
    incoming_ = nullptr;
    disk_.drop_incoming();
    const auto id = static_cast<std::uint64_t>(cluster);
    const bool is_same_cluster = record_.cluster == id;
    if (is_same_cluster && record_.promised_term >= term && !has_failed_) return;
    if (std::exchange(has_failed_, true)) record_ = open_again();

    CommitRecord record = record_;
    record.cluster = id;
    record.promised_term = is_same_cluster ? std::max(record_.promised_term, term) : term;
    Commit commit;
    for (std::uint64_t index = 0; !is_same_cluster && index < KeyLog::stored_entries; ++index) {
      commit.changes.push_back({KeyLog::key_for(index)});
    }
    // The write makes the discards durable, so a disk that has stored a term has nothing spilled in an earlier one.
    for (const Space space : storage::spilled_spaces) disk_.database().discard(KeyRange::of(space));
    write(disk_.database(), record, commit);
    record_ = record;
    has_failed_ = false;
  }

  void append(Commit& commit) {
    unless_failed([&] { write(disk_.database(), record_, commit); });
  }

  // A transfer that is one batch needs no second database to be atomic.
  void apply(Piece& piece) {
    if (incoming_ == nullptr && piece.is_last && !piece.is_whole_copy) return append(piece.records);
    unless_failed([&] {
      if (incoming_ == nullptr) {
        incoming_ = &disk_.begin_incoming(piece.is_whole_copy);
        incoming_record_ = record_;
        if (piece.is_whole_copy) incoming_record_.index = 0;
      }
      write(*incoming_, incoming_record_, piece.records);
      if (!piece.is_last) return;
      incoming_ = nullptr;
      disk_.adopt_incoming();
      record_ = incoming_record_;
    });
  }

  [[nodiscard]] std::unique_ptr<storage::Snapshot> snapshot() {
    std::unique_ptr<storage::Snapshot> taken;
    unless_failed([&] { taken = disk_.database().snapshot(); });
    return taken;
  }

 private:
  // A failure may have left either database in place, or none open.
  [[nodiscard]] CommitRecord open_again() {
    std::ignore = open();
    return record_;
  }

  void unless_failed(const std::function<void()>& step) {
    if (std::exchange(has_failed_, true)) throw storage::Error("an earlier write has failed");
    step();
    has_failed_ = false;
  }

  // Each database numbers its own batches, since its log is checked for gaps and a transfer skips commits.
  static void write(storage::Database& database, CommitRecord& last, Commit& commit) {
    CommitRecord next = last;
    ++next.index;
    commit.changes.push_back({CommitRecord::key, storage::Value::of(next.encode())});
    database.write(commit);
    last = next;
  }

  Disk& disk_;
  CommitRecord record_;
  storage::Database* incoming_ = nullptr;
  CommitRecord incoming_record_;
  bool has_failed_ = false;
};

Replica::Replica(Disk& disk, DiskId disk_id, const StoredState& stored)
    : disk_(disk), writer_(std::make_shared<Writer>(disk)), disk_id_(disk_id) {
  load(stored);
}

void Replica::open(Callback done) {
  const auto id = std::make_shared<DiskId>();
  run_and_reload([id](Writer& writer) { *id = writer.open(); },
                 [this, id, done = std::move(done)] {
                   disk_id_ = *id;
                   is_open_ = true;
                   done();
                 });
}

void Replica::promise(ClusterId cluster, Term term, Callback done) {
  run_and_reload([cluster, term](Writer& writer) { writer.promise(cluster, term); },
                 [this, done = std::move(done)] {
                   failure_.reset();
                   done();
                 });
}

void Replica::append(KeyLog::Entry entry, Commit commit, Callback done) {
  has_data_ = true;
  log_.append(std::move(entry));
  run([commit = std::move(commit)](Writer& writer) mutable { writer.append(commit); }, std::move(done));
}

void Replica::apply(Piece piece, Callback done) {
  const auto how = piece.is_last ? &Replica::run_and_reload : &Replica::run;
  (this->*how)([piece = std::move(piece)](Writer& writer) mutable { writer.apply(piece); }, std::move(done));
}

void Replica::take_snapshot(std::function<void(std::shared_ptr<storage::Snapshot>)> done) {
  const auto taken = std::make_shared<std::shared_ptr<storage::Snapshot>>();
  run([taken](Writer& writer) { *taken = writer.snapshot(); },
      [taken, done = std::move(done)] { done(std::move(*taken)); });
}

void Replica::run(std::function<void(Writer&)> work, Callback done) {
  ++jobs_;
  disk_.run_in_order({[writer = writer_, work = std::move(work)] { work(*writer); },
                      [this, done = std::move(done)](const std::optional<std::string>& failure) {
                        --jobs_;
                        if (!failure) return done();
                        if (!failure_) failure_ = failure;
                      }});
}

void Replica::run_and_reload(std::function<void(Writer&)> work, Callback done) {
  const auto stored = std::make_shared<StoredState>();
  run(
      [stored, work = std::move(work)](Writer& writer) {
        work(writer);
        *stored = writer.read_state();
      },
      [this, stored, done = std::move(done)] {
        load(*stored);
        done();
      });
}

// The log in memory reaches further back than the stored one, so it is kept if it still ends at the same commit.
void Replica::load(const StoredState& stored) {
  has_data_ = stored.has_data;
  cluster_ = ClusterId{stored.commit.cluster};
  promised_term_ = stored.commit.promised_term;
  if (!stored.recent.empty() && stored.recent.back().header == log_.last()) return;
  log_ = {};
  for (const KeyLog::Entry& entry : stored.recent) log_.append(entry);
}

}  // namespace leveret::cluster
