#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include "storage/commit.h"
#include "storage/key.h"

namespace leveret::storage {

// A database as it was between two commits. Any thread may use it. Once the database has closed, its calls throw Error.
class Snapshot {
 public:
  using Visitor = std::function<bool(const Key&, std::string_view value)>;

  virtual ~Snapshot() = default;

  [[nodiscard]] virtual std::optional<Value> read(const Key& key) = 0;
  // Visits the records in key order, until `visit` returns false.
  virtual void scan(const KeyRange& range, const Visitor& visit) = 0;
};

// An ordered map on disk. Every call throws Error when the disk fails. One thread may write while another reads.
class Database {
 public:
  using Visitor = std::function<void(const Key&, std::string_view value)>;

  virtual ~Database() = default;

  // Returns once the whole commit would survive a power cut.
  virtual void write(const Commit& commit) = 0;
  [[nodiscard]] virtual std::optional<Value> read(const Key& key) = 0;
  // Visits the records in key order. It is meant for recovery, because it slows down over recently deleted keys.
  virtual void scan(const KeyRange& range, const Visitor& visit) = 0;
  // Deletes the range. The deletion need not be durable until the next write().
  virtual void discard(const KeyRange& range) = 0;
  // Copies the database, as it is between two commits, to a new folder. Any thread may call this at any time.
  virtual void copy_to(const std::filesystem::path& folder) = 0;
  // The disk space of what is deleted afterwards is not given back while the snapshot lives.
  [[nodiscard]] virtual std::unique_ptr<Snapshot> snapshot() = 0;
};

}  // namespace leveret::storage
