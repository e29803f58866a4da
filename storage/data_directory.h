#pragma once

#include <filesystem>

namespace leveret::storage {

inline constexpr int format_version = 1;

// Creates or checks a data directory, and keeps other processes out of it while this object lives.
// Throws Error, leaving the directory as it was, if it is in use, unwritable, or in a newer format.
class DataDirectory {
 public:
  explicit DataDirectory(const std::filesystem::path& path);

  // True until finish_creating() has been called, by this process or an earlier one. Only then may a database be
  // missing: creating one in place of a damaged one would have RocksDB delete what is left of it.
  [[nodiscard]] bool is_being_created() const { return being_created_; }
  void finish_creating();
  // Within its parent, and durably. It replaces nothing but an empty folder.
  void rename(const std::filesystem::path& path);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::filesystem::path database_path() const { return path_ / "db"; }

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
  void check_format() const;
  void start_creating();
  [[nodiscard]] bool sync_parent() const;
  void require(bool succeeded, const char* action) const;

  std::filesystem::path path_;
  Descriptor lock_;
  bool being_created_ = false;
};

}  // namespace leveret::storage
