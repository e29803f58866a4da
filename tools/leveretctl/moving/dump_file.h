#pragma once

#include <cstdio>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "tools/leveretctl/raw_message.h"

namespace leveret::ctl {

using OpenFile = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

// A file gets its name only when it is whole and synced, so a dump that fails leaves an earlier one as it was. Only
// its owner can read it. The path "-" is standard output.
class DumpWriter {
 public:
  explicit DumpWriter(const std::string& path);
  DumpWriter(const DumpWriter&) = delete;
  DumpWriter& operator=(const DumpWriter&) = delete;
  ~DumpWriter();

  void write(std::string_view line);
  void finish();

 private:
  void check(bool has_succeeded) const;

  std::string path_;
  std::string partial_path_;  // Empty if it writes to a pipe or a device.
  OpenFile file_{nullptr, std::fclose};
};

// Can read a dump more than once, even from a pipe. The path "-" is standard input.
class DumpReader {
 public:
  explicit DumpReader(const std::string& path);

  // A std::runtime_error from a line or from `on_message` gains the line's place, unless it is a LinkError.
  void read(const std::function<void(RawMessage)>& on_message) const;

 private:
  std::string name_;
  OpenFile file_;
  off_t start_ = 0;
};

}  // namespace leveret::ctl
