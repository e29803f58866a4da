#pragma once

#include <boost/json.hpp>
#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace leveret::ctl {

namespace json = boost::json;

// Escapes control characters, so that a name or a payload cannot drive the terminal or forge a line.
[[nodiscard]] std::string printable(std::string_view bytes);
// Returns a string as it is, null as nothing, and anything else as JSON.
[[nodiscard]] std::string plain_text(const json::value& value);

// Flushes, and throws if it cannot, so that a message is never acknowledged unseen.
void print_line(std::string_view line);
// Prints one line of a summary, with the texts of all such lines in a column.
void print_fact(std::string_view name, std::string_view text);
// Prints the body byte for byte, except to a terminal. The prefix is never escaped.
void print_body(std::string_view body, const std::string& prefix = {});
// Prints a line to standard error.
void report(std::string_view text);

// Turns a member of each row from milliseconds since 1970 into the local time.
void show_as_times(json::array& rows, std::string_view member);
// `columns` name members of the rows; dots lead into nested objects.
void print_table(const json::array& rows, const std::vector<std::string>& columns);

// Shows a job's progress on standard error once it has gone on for a second.
class Progress {
 public:
  explicit Progress(std::string doing) : doing_(std::move(doing)) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  // `total` is zero if it is not known. With nothing done, it gives the time.
  void show(std::uint64_t done = 0, std::uint64_t total = 0);

 private:
  using Clock = std::chrono::steady_clock;

  std::string doing_;
  Clock::time_point started_ = Clock::now();
  Clock::time_point next_ = started_ + std::chrono::seconds(1);
  bool has_line_to_clear_ = false;
};

inline void append_keeping_end(std::string& kept, std::string_view more, std::size_t most_bytes) {
  kept += more;
  if (kept.size() > most_bytes) kept.erase(0, kept.size() - most_bytes);
}

}  // namespace leveret::ctl
