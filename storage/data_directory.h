#pragma once

#include <filesystem>

namespace leveret::storage {

inline constexpr int format_version = 2;

// Creates or checks a data directory, and keeps other processes out of it while this object lives.
// Throws Error, leaving the directory as it was, if it is in use, unwritable, or in a newer format.
class DataDirectory {
 public:
  explicit DataDirectory(const std::filesystem::path& path);

  // Throws Error if a start would refuse the directory, or could not create it. It takes no lock and changes nothing.
  // Requires an absolute path. Returns whether the directory has a database.
  [[nodiscard]] static bool check(const std::filesystem::path& path);

  // Throws Error if the database is gone from a directory that is not being created.
  void require_database() const;
  // Returns true until this process or an earlier one has called write_format(). Only a new directory may lack a
  // database: creating a database in place of a damaged one would make RocksDB delete what is left.
  [[nodiscard]] bool is_being_created() const { return stored_version_ == 0; }
  // Durably marks the directory as whole and in the current format, which earlier releases then refuse. Call it once
  // the database is open, and before writing to it.
  void write_format();
  // Moves the database, durably, to a directory on the same file system that has none.
  void give_database_to(DataDirectory& other);
  // Durably renames the directory within its parent. If `path` exists, it must be an empty folder.
  void rename(const std::filesystem::path& path);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::filesystem::path database_path() const { return path_ / "db"; }
  // The data directory in which a repair writes the new database.
  [[nodiscard]] std::filesystem::path repair_path() const;

 private:
  class Descriptor {
   public:
    explicit Descriptor(int number) : number_(number) {}
    Descriptor(const Descriptor&) = delete;
    Descriptor& operator=(const Descriptor&) = delete;
    ~Descriptor();
    [[nodiscard]] int get() const { return number_; }

   private:
    int number_;
  };

  [[nodiscard]] int create_and_open() const;
  void prepare_format();
  [[nodiscard]] bool sync_parent() const;
  void require(bool succeeded, const char* action) const;

  std::filesystem::path path_;
  Descriptor lock_;
  int stored_version_ = 0;  // Zero while the directory is being created.
};

}  // namespace leveret::storage
