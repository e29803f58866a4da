#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace leveret::storage {

inline constexpr int format_version = 6;
inline constexpr const char* format_file = "FORMAT";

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
  // Takes the database of a directory on the same file system in place of its own. Neither may be open. After a crash
  // the directory has one or the other, whole.
  void replace_database(DataDirectory& other);
  // Durably renames the directory within its parent. If `path` exists, it must be an empty folder.
  void rename(const std::filesystem::path& path);

  // A cluster knows its copies by their disk ids. The id lies beside the database's files and is none of them, so a
  // backup, a repaired database and a new one all lack it. Returns 0 if there is none.
  [[nodiscard]] std::uint64_t disk_id() const;
  void write_disk_id(std::uint64_t id);
  // Durably removes the disk id, and returns whether there was one. Call it before changing the data outside a cluster.
  bool forget_disk_id();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::filesystem::path database_path() const { return path_ / "db"; }
  // The data directory in which a repair writes the new database.
  [[nodiscard]] std::filesystem::path repair_path() const;
  // The data directory in which a follower builds the database that will replace its own.
  [[nodiscard]] std::filesystem::path incoming_path() const { return path_ / "incoming.partial"; }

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
  void write_file(const char* name, const std::string& text) const;
  void finish_replacing();
  [[nodiscard]] bool sync_folder(const char* name) const;
  [[nodiscard]] bool sync_parent() const { return sync_folder(".."); }
  void require(bool succeeded, const char* action) const;

  std::filesystem::path path_;
  Descriptor lock_;
  int stored_version_ = 0;  // Zero while the directory is being created.
};

}  // namespace leveret::storage
