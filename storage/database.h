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
  // In key order. For recovery: it slows down over recently deleted keys.
  virtual void scan(const KeyRange& range, const Visitor& visit) = 0;
  // Need not be durable until the next write().
  virtual void discard(const KeyRange& range) = 0;
  // Makes a database in a new folder, as this one stands between two commits. Any thread may call it at any time.
  virtual void copy_to(const std::filesystem::path& folder) = 0;
};

}  // namespace leveret::storage
