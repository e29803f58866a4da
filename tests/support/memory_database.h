#pragma once

#include <map>
#include <string>

#include "storage/database.h"
#include "storage/error.h"

namespace leveret::test {

// Holds exactly what has been synced, so dropping a broker that uses it is a power cut.
class MemoryDatabase final : public storage::Database {
 public:
  void write(const storage::Commit& commit) override {
    ++commits_;
    for (const auto& [key, value] : commit.changes) {
      if (value) {
        records_[key] = value->bytes;
        bytes_written_ += value->bytes.size();
      } else {
        records_.erase(key);
      }
    }
  }

  std::optional<storage::Value> read(const storage::Key& key) override {
    ++reads_;
    return find(records_, key);
  }

  void scan(const storage::KeyRange& range, const Visitor& visit) override {
    for (auto at = records_.lower_bound(range.begin); at != records_.lower_bound(range.end); ++at) {
      visit(at->first, at->second);
    }
  }

  void discard(const storage::KeyRange& range) override {
    records_.erase(records_.lower_bound(range.begin), records_.lower_bound(range.end));
  }

  void copy_to(const std::filesystem::path&) override { throw storage::Error("a database in memory has no files"); }

  std::unique_ptr<storage::Snapshot> snapshot() override { return std::make_unique<Copy>(records_); }

  [[nodiscard]] std::size_t reads() const { return reads_; }
  [[nodiscard]] std::size_t commits() const { return commits_; }
  [[nodiscard]] std::size_t bytes_written() const { return bytes_written_; }
  [[nodiscard]] std::size_t records_in(storage::Space space) const {
    const auto range = storage::KeyRange::of(space);
    return static_cast<std::size_t>(std::distance(records_.lower_bound(range.begin), records_.lower_bound(range.end)));
  }
  // Of messages and values, leaving out the topology.
  [[nodiscard]] std::size_t data_bytes() const {
    using storage::Space;
    std::size_t bytes = 0;
    for (const auto& [key, value] : records_) {
      const bool topology = key.space == Space::run || key.space == Space::commit || key.space == Space::exchange ||
                            key.space == Space::queue || key.space == Space::binding ||
                            key.space == Space::virtual_host || key.space == Space::user || key.space == Space::policy;
      if (!topology) bytes += value.size();
    }
    return bytes;
  }

 private:
  using Records = std::map<storage::Key, std::string>;

  class Copy final : public storage::Snapshot {
   public:
    explicit Copy(Records records) : records_(std::move(records)) {}

    std::optional<storage::Value> read(const storage::Key& key) override { return find(records_, key); }
    void scan(const storage::KeyRange& range, const Visitor& visit) override {
      auto at = records_.lower_bound(range.begin);
      while (at != records_.lower_bound(range.end) && visit(at->first, at->second)) ++at;
    }

   private:
    Records records_;
  };

  static std::optional<storage::Value> find(const Records& records, const storage::Key& key) {
    const auto found = records.find(key);
    return found != records.end() ? std::optional(storage::Value::of(found->second)) : std::nullopt;
  }

  Records records_;
  std::size_t reads_ = 0;
  std::size_t commits_ = 0;
  std::size_t bytes_written_ = 0;
};

}  // namespace leveret::test
