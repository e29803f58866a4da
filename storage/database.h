#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string_view>

#include "storage/commit.h"
#include "storage/key.h"

namespace leveret::storage {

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
};

}  // namespace leveret::storage
