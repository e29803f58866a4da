#pragma once

#include <memory>
#include <string>

namespace leveret::ctl {

// How much of a failed job's error output is kept.
inline constexpr std::size_t error_output_bytes = 2048;

// A pipe for a command's standard error. A thread copies it to the worker's own for as long as anything has it open,
// which a process that the command leaves behind may do.
class ErrorPipe {
 public:
  ErrorPipe();
  ErrorPipe(const ErrorPipe&) = delete;
  ErrorPipe& operator=(const ErrorPipe&) = delete;
  ~ErrorPipe();

  [[nodiscard]] int write_end() const { return write_end_; }
  // Copies all that has been written so far, and returns the end of it.
  [[nodiscard]] std::string flush();

 private:
  struct Reader;

  std::shared_ptr<Reader> reader_;  // Shared with the thread.
  int write_end_ = -1;
};

}  // namespace leveret::ctl
