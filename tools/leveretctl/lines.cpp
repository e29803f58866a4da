#include "tools/leveretctl/lines.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <array>
#include <stdexcept>
#include <system_error>

namespace leveret::ctl {
namespace {

constexpr std::size_t most_line_bytes = 128U << 20U;

}  // namespace

bool LineReader::read_from(int descriptor) {
  std::array<char, 65536> buffer{};
  const ssize_t count = ::read(descriptor, buffer.data(), buffer.size());
  if (count < 0) throw std::system_error(errno, std::generic_category(), "cannot read " + source_);
  std::string_view rest(buffer.data(), static_cast<std::size_t>(count));
  for (std::size_t end = 0; (end = rest.find('\n')) != std::string_view::npos; rest.remove_prefix(end + 1)) {
    partial_ += rest.substr(0, end);
    finish();
  }
  partial_ += rest;
  if (partial_.size() > most_line_bytes)
    throw std::runtime_error(source_ + " has a line longer than the limit of 128 MiB");
  return count > 0;
}

void LineReader::finish() {
  if (partial_.ends_with('\r')) partial_.pop_back();
  if (!partial_.empty()) on_line_(partial_);
  partial_.clear();
}

FileFollower::FileFollower(std::string path, bool from_start, LineReader::Handler on_line)
    : path_(std::move(path)), lines_(path_, std::move(on_line)) {
  open();
  if (!from_start) ::lseek(descriptor_, 0, SEEK_END);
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
  const bool is_truncated = opened.st_size < ::lseek(descriptor_, 0, SEEK_CUR);
  if (!is_truncated && lines_.read_from(descriptor_)) return true;
  if (!is_replaced && !is_truncated) return false;
  lines_.finish();
  is_replaced ? open() : void(::lseek(descriptor_, 0, SEEK_SET));
  return true;
}

void FileFollower::open() {
  const int descriptor = ::open(path_.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) throw std::system_error(errno, std::generic_category(), "cannot read " + path_);
  if (descriptor_ >= 0) ::close(descriptor_);
  descriptor_ = descriptor;
}

}  // namespace leveret::ctl
