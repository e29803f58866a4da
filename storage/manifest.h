#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>

namespace leveret::storage {

// What RocksDB's manifest says that a database is made of.
struct Manifest {
  std::set<std::uint64_t> tables;
  std::uint64_t first_log = 0;  // Older logs are in the tables, and only wait to be deleted.
  // The index of the last commit in the tables, or nullopt if the table that has it is damaged.
  std::optional<std::uint64_t> commit_index;

  // Changes nothing in the folder. Throws Error, naming the file, if the manifest is damaged.
  [[nodiscard]] static Manifest read(const std::filesystem::path& folder);
  // Throws as read() does, but is quicker, for callers that do not need the contents.
  static void check(const std::filesystem::path& folder);
  // Has RocksDB read every record in the tables and blob files, and throws Damage if it cannot.
  static void check_listed_files(const std::filesystem::path& folder);
};

}  // namespace leveret::storage
