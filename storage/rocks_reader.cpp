#include "storage/rocks_reader.h"

#include <fmt/core.h>

#include "storage/error.h"
#include "storage/rocks_status.h"

namespace leveret::storage {

std::optional<Value> read_record(rocksdb::DB& database, const std::string& folder, const Key& key,
                                 const rocksdb::Snapshot* snapshot) {
  rocksdb::ReadOptions options;
  options.snapshot = snapshot;
  std::string bytes;
  const rocksdb::Status status = database.Get(options, slice(key.encode()), &bytes);
  if (status.IsNotFound()) return std::nullopt;
  if (!status.ok()) check_status(status, "read", folder);
  return Value::of(std::move(bytes));
}

void scan_records(rocksdb::DB& database, const std::string& folder, const KeyRange& range,
                  const Snapshot::Visitor& visit, const rocksdb::Snapshot* snapshot) {
  const Key::Encoded end = range.end.encode();
  const rocksdb::Slice upper_bound = slice(end);
  rocksdb::ReadOptions options;
  options.iterate_upper_bound = &upper_bound;
  options.fill_cache = false;
  options.snapshot = snapshot;
  const std::unique_ptr<rocksdb::Iterator> entries(database.NewIterator(options));
  entries->Seek(slice(range.begin.encode()));
  while (entries->Valid() && visit(Key::decode(entries->key().ToStringView()), entries->value().ToStringView())) {
    entries->Next();
  }
  check_status(entries->status(), "read", folder);
}

class RocksSnapshots::Taken final : public Snapshot {
 public:
  Taken(std::shared_ptr<RocksSnapshots> owner, const rocksdb::Snapshot* snapshot)
      : owner_(std::move(owner)), snapshot_(snapshot) {}

  ~Taken() override {
    const std::shared_lock open(owner_->closing_);
    if (owner_->database_ == nullptr) return;
    const std::scoped_lock listing(owner_->listing_);
    owner_->taken_.erase(owner_->taken_.find(snapshot_));
    owner_->database_->ReleaseSnapshot(snapshot_);
  }

  std::optional<Value> read(const Key& key) override {
    const std::shared_lock open(owner_->closing_);
    return read_record(database(), owner_->folder_, key, snapshot_);
  }

  void scan(const KeyRange& range, const Visitor& visit) override {
    const std::shared_lock open(owner_->closing_);
    scan_records(database(), owner_->folder_, range, visit, snapshot_);
  }

 private:
  [[nodiscard]] rocksdb::DB& database() const {
    if (owner_->database_ == nullptr) throw Error(fmt::format("cannot read database {}: it closed", owner_->folder_));
    return *owner_->database_;
  }

  std::shared_ptr<RocksSnapshots> owner_;
  const rocksdb::Snapshot* snapshot_;
};

std::unique_ptr<Snapshot> RocksSnapshots::take() {
  const std::shared_lock open(closing_);
  if (database_ == nullptr) throw Error(fmt::format("cannot read database {}: it closed", folder_));
  const std::scoped_lock listing(listing_);
  return std::make_unique<Taken>(shared_from_this(), *taken_.insert(database_->GetSnapshot()));
}

void RocksSnapshots::close() {
  const std::unique_lock lock(closing_);
  for (const rocksdb::Snapshot* snapshot : std::exchange(taken_, {})) database_->ReleaseSnapshot(snapshot);
  database_ = nullptr;
}

}  // namespace leveret::storage
