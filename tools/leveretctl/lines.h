#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <sys/types.h>

namespace leveret::ctl {

// Throws std::system_error if a read fails.
[[nodiscard]] std::string whole_standard_input();

// Cuts what is read from a descriptor into lines, without their LF or CRLF, or a byte order mark. Blank ones are passed
// over.
class LineReader {
 public:
  using Handler = std::function<void(std::string_view)>;

  // `source` is how errors name it.
  LineReader(std::string source, Handler on_line, std::size_t most_line_mebibytes = 128)
      : source_(std::move(source)), on_line_(std::move(on_line)), most_line_mebibytes_(most_line_mebibytes) {}

  // Reads once, and returns false at the end of the input.
  bool read_from(int descriptor);
  // Takes bytes that were read elsewhere.
  void take(std::string_view bytes);
  // Hands over a last line that has no end.
  void finish();
  // Returns the number of the line that is being handed over, counted from 1.
  [[nodiscard]] std::size_t line_number() const { return line_number_; }

 private:
  std::string source_;
  Handler on_line_;
  std::size_t most_line_mebibytes_;
  std::string partial_;
  std::size_t line_number_ = 0;
};

// Reads the lines that are added to whichever file has a path, through renaming and truncation.
class FileFollower {
 public:
  FileFollower(std::string path, bool from_start, LineReader::Handler on_line);
  FileFollower(const FileFollower&) = delete;
  FileFollower& operator=(const FileFollower&) = delete;
  ~FileFollower();

  // Returns false if the file has nothing new.
  bool read();

 private:
  void open();
  void start_at(off_t offset);
  [[nodiscard]] off_t end_of_last_line() const;
  [[nodiscard]] std::string read_at(off_t offset, std::size_t most_bytes) const;

  std::string path_;
  LineReader lines_;
  int descriptor_ = -1;
  off_t offset_ = 0;
  std::string recent_;  // The bytes just before `offset_`. A file that no longer has them there has been truncated.
};

}  // namespace leveret::ctl
