#pragma once

#include <filesystem>

namespace leveret::storage {

inline constexpr int format_version = 1;

// Creates or checks a data directory, and keeps other processes out of it while this object lives.
// Throws Error, leaving the directory as it was, if it is in use, unwritable, or in a newer format.
class DataDirectory {
 public:
  explicit DataDirectory(const std::filesystem::path& path);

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
  void write_format() const;
  void require(bool succeeded, const char* action) const;

  std::filesystem::path path_;
  Descriptor lock_;
};

}  // namespace leveret::storage
