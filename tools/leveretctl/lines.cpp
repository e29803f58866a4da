#include "tools/leveretctl/lines.h"

#include <algorithm>
#include <array>
#include <fcntl.h>
#include <fmt/format.h>
#include <stdexcept>
#include <sys/stat.h>
#include <system_error>
#include <unistd.h>

#include "common/text_file.h"

namespace leveret::ctl {
namespace {

constexpr std::size_t read_bytes = 65536;
constexpr std::size_t most_recent_bytes = 4096;

}  // namespace

// This avoids std::cin, to which a failure looks like the end of the input.
std::string whole_standard_input() {
  std::string whole;
  std::array<char, read_bytes> buffer{};
  while (const ssize_t count = ::read(STDIN_FILENO, buffer.data(), buffer.size())) {
    if (count < 0) throw std::system_error(errno, std::generic_category(), "cannot read standard input");
    whole.append(buffer.data(), static_cast<std::size_t>(count));
  }
  return whole;
}

bool LineReader::read_from(int descriptor) {
  std::array<char, read_bytes> buffer{};
  const ssize_t count = ::read(descriptor, buffer.data(), buffer.size());
  if (count < 0) throw std::system_error(errno, std::generic_category(), "cannot read " + source_);
  take({buffer.data(), static_cast<std::size_t>(count)});
  return count > 0;
}

void LineReader::take(std::string_view bytes) {
  std::string_view rest = bytes;
  for (std::size_t end = 0; (end = rest.find('\n')) != std::string_view::npos; rest.remove_prefix(end + 1)) {
    partial_ += rest.substr(0, end);
    finish();
  }
  partial_ += rest;
  if (partial_.size() > most_line_mebibytes_ << 20U)
    throw std::runtime_error(
        fmt::format("{} has a line longer than the limit of {} MiB", source_, most_line_mebibytes_));
}

void LineReader::finish() {
  ++line_number_;
  if (partial_.ends_with('\r')) partial_.pop_back();
  // Files that were joined may each have had a mark.
  remove_byte_order_mark(partial_);
  if (partial_.find_first_not_of(" \t") != std::string::npos) on_line_(partial_);
  partial_.clear();
}

FileFollower::FileFollower(std::string path, bool from_start, LineReader::Handler on_line)
    : path_(std::move(path)), lines_(path_, std::move(on_line)) {
  open();
  if (!from_start) start_at(end_of_last_line());
}

FileFollower::~FileFollower() { ::close(descriptor_); }

// A writer goes on with a renamed file until it opens the new one, so the old one is read until the new has something.
// The look at the path comes before the last read, and so nothing is left behind.
bool FileFollower::read() {
  struct stat named{};
  struct stat opened{};
  const bool exists = ::stat(path_.c_str(), &named) == 0;
  ::fstat(descriptor_, &opened);
  const bool is_replaced =
      exists && named.st_size > 0 && (named.st_ino != opened.st_ino || named.st_dev != opened.st_dev);
  // One read checks the old bytes and gets the new, so that a truncation cannot come between the two.
  const std::string bytes = read_at(offset_ - std::ssize(recent_), recent_.size() + read_bytes);
  const bool is_truncated = !bytes.starts_with(recent_);
  if (!is_truncated && bytes.size() > recent_.size()) {
    std::string_view added = std::string_view(bytes).substr(recent_.size());
    offset_ += std::ssize(added);
    // A writer that does not append keeps its offset through a truncation, and so leaves zeros before its next line.
    if (recent_.empty()) added.remove_prefix(std::min(added.find_first_not_of('\0'), added.size()));
    if (!added.empty()) recent_ = bytes.substr(bytes.size() - std::min(bytes.size(), most_recent_bytes));
    lines_.take(added);
    return true;
  }
  if (!is_replaced && !is_truncated) return false;
  lines_.finish();
  if (is_replaced) open();
  start_at(0);
  return true;
}

// Without O_NONBLOCK, opening a named pipe would wait for a writer.
void FileFollower::open() {
  const int descriptor = ::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) throw std::system_error(errno, std::generic_category(), "cannot read " + path_);
  if (struct stat opened{}; ::fstat(descriptor, &opened) != 0 || !S_ISREG(opened.st_mode)) {
    ::close(descriptor);
    throw std::runtime_error("cannot follow " + path_ + ": it is not a regular file");
  }
  if (descriptor_ >= 0) ::close(descriptor_);
  descriptor_ = descriptor;
}

void FileFollower::start_at(off_t offset) {
  const off_t before = std::min<off_t>(offset, most_recent_bytes);
  recent_ = read_at(offset - before, static_cast<std::size_t>(before));
  offset_ = offset - before + std::ssize(recent_);
}

// A line that is half written is published whole, once it ends.
off_t FileFollower::end_of_last_line() const {
  for (off_t end = ::lseek(descriptor_, 0, SEEK_END); end > 0;) {
    const off_t start = end - std::min<off_t>(end, read_bytes);
    const std::size_t newline = read_at(start, static_cast<std::size_t>(end - start)).rfind('\n');
    if (newline != std::string::npos) return start + static_cast<off_t>(newline) + 1;
    end = start;
  }
  return 0;
}

std::string FileFollower::read_at(off_t offset, std::size_t most_bytes) const {
  std::string bytes(most_bytes, '\0');
  const ssize_t count = ::pread(descriptor_, bytes.data(), bytes.size(), offset);
  if (count < 0) throw std::system_error(errno, std::generic_category(), "cannot read " + path_);
  bytes.resize(static_cast<std::size_t>(count));
  return bytes;
}

}  // namespace leveret::ctl
