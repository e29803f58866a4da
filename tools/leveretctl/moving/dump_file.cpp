#include "tools/leveretctl/moving/dump_file.h"

#include <array>
#include <filesystem>
#include <fmt/format.h>
#include <system_error>
#include <unistd.h>

#include "tools/leveretctl/amqp_link.h"
#include "tools/leveretctl/lines.h"
#include "tools/leveretctl/moving/dump_line.h"

namespace leveret::ctl {
namespace {

// The largest message, of 512 MiB, in base64.
constexpr std::size_t most_dump_line_mebibytes = 1024;

OpenFile spooled(std::FILE* pipe, const std::string& name) {
  OpenFile copy(std::tmpfile(), std::fclose);
  bool is_good = copy != nullptr;
  std::array<char, 65536> buffer{};
  while (const std::size_t count = is_good ? std::fread(buffer.data(), 1, buffer.size(), pipe) : 0)
    is_good = std::fwrite(buffer.data(), 1, count, copy.get()) == count;
  if (std::ferror(pipe) != 0) throw std::system_error(errno, std::generic_category(), "cannot read " + name);
  if (!is_good || std::fflush(copy.get()) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot copy " + name + " to a temporary file");
  return copy;
}

}  // namespace

DumpWriter::DumpWriter(const std::string& path) : path_(path == "-" ? "standard output" : path) {
  namespace fs = std::filesystem;
  std::error_code unknown;
  if (path == "-") {
    file_.reset(::fdopen(::dup(STDOUT_FILENO), "w"));
  } else if (const fs::file_status found = fs::symlink_status(path, unknown);
             exists(found) && !is_regular_file(found)) {
    file_.reset(std::fopen(path.c_str(), "w"));
  } else {
    std::string pattern = path + ".XXXXXX";
    const int descriptor = ::mkstemp(pattern.data());
    check(descriptor >= 0);
    partial_path_ = pattern;
    file_.reset(::fdopen(descriptor, "w"));
  }
  check(file_ != nullptr);
}

DumpWriter::~DumpWriter() {
  if (!partial_path_.empty()) ::unlink(partial_path_.c_str());
}

void DumpWriter::write(std::string_view line) {
  check(std::fwrite(line.data(), 1, line.size(), file_.get()) == line.size() && std::fputc('\n', file_.get()) != EOF);
}

void DumpWriter::finish() {
  check(std::fflush(file_.get()) == 0);
  if (partial_path_.empty()) return;
  check(::fsync(::fileno(file_.get())) == 0 && std::rename(partial_path_.c_str(), path_.c_str()) == 0);
  partial_path_.clear();
}

void DumpWriter::check(bool has_succeeded) const {
  if (!has_succeeded) throw std::system_error(errno, std::generic_category(), "cannot write " + path_);
}

DumpReader::DumpReader(const std::string& path)
    : name_(path == "-" ? "standard input" : path),
      file_(path == "-" ? ::fdopen(::dup(STDIN_FILENO), "r") : std::fopen(path.c_str(), "r"), std::fclose) {
  if (!file_) throw std::system_error(errno, std::generic_category(), "cannot read " + name_);
  const off_t position = ::lseek(::fileno(file_.get()), 0, SEEK_CUR);
  if (position < 0) file_ = spooled(file_.get(), name_);
  start_ = std::max<off_t>(position, 0);
}

void DumpReader::read(const std::function<void(RawMessage)>& on_message) const {
  const auto take = [&](std::string_view line, std::size_t number) {
    if (line.find('\0') != std::string_view::npos) throw std::runtime_error(name_ + ": not UTF-8 text");
    try {
      on_message(message_in_line(line));
    } catch (const LinkError&) {
      throw;
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(fmt::format("{}, line {}: {}", name_, number, error.what()));
    }
  };
  LineReader lines(name_, [&](std::string_view line) { take(line, lines.line_number()); }, most_dump_line_mebibytes);
  const int descriptor = ::fileno(file_.get());
  ::lseek(descriptor, start_, SEEK_SET);
  while (lines.read_from(descriptor)) {
  }
  lines.finish();
}

}  // namespace leveret::ctl
