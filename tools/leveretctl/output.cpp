#include "tools/leveretctl/output.h"

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <boost/nowide/utf/convert.hpp>
#include <cstdio>
#include <fmt/chrono.h>
#include <fmt/format.h>
#include <system_error>
#include <unistd.h>

namespace leveret::ctl {
namespace {

constexpr std::string_view clear_line = "\r\033[K";

std::size_t character_count(std::string_view utf8) {
  return static_cast<std::size_t>(
      std::ranges::count_if(utf8, [](char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80; }));
}

std::string cell_text(const json::value& row, const std::string& column) {
  json::error_code absent;
  const json::value* value = row.find_pointer('/' + boost::replace_all_copy(column, ".", "/"), absent);
  if (value == nullptr || (value->is_object() && value->get_object().empty())) return "";
  if (!value->is_array()) return printable(plain_text(*value));
  std::vector<std::string> items;
  std::ranges::transform(value->get_array(), std::back_inserter(items), plain_text);
  return printable(boost::join(items, ","));
}

}  // namespace

std::string printable(std::string_view bytes) {
  std::string text;
  for (const char32_t character :
       boost::nowide::utf::convert_string<char32_t>(bytes.data(), bytes.data() + bytes.size())) {
    if (character == '\n') {
      text += "\\n";
    } else if (character < ' ' || (character >= 0x7F && character < 0xA0)) {
      text += fmt::format("\\x{:02x}", std::uint32_t{character});
    } else {
      boost::nowide::utf::utf_traits<char>::encode(character, std::back_inserter(text));
    }
  }
  return text;
}

std::string plain_text(const json::value& value) {
  if (value.is_string()) return std::string(value.get_string());
  if (value.is_double()) return fmt::to_string(value.get_double());
  return value.is_null() ? "" : serialize(value);
}

void print_line(std::string_view line) {
  const std::string whole = std::string(line) + '\n';
  if (std::fwrite(whole.data(), 1, whole.size(), stdout) != whole.size() || std::fflush(stdout) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
}

void print_fact(std::string_view name, std::string_view text) {
  print_line(fmt::format("{:<13}{}", name, printable(text)));
}

void print_body(std::string_view body, const std::string& prefix) {
  static const bool is_terminal = ::isatty(STDOUT_FILENO) == 1;
  print_line(prefix + (is_terminal ? printable(body) : std::string(body)));
}

void report(std::string_view text) { std::fputs(fmt::format("leveretctl: {}\n", printable(text)).c_str(), stderr); }

void show_as_times(json::array& rows, std::string_view member) {
  for (json::value& row : rows) {
    json::value& time = row.as_object()[member];
    if (time.is_int64()) time = fmt::format("{:%F %T}", fmt::localtime(time.get_int64() / 1000));
  }
}

void print_table(const json::array& rows, const std::vector<std::string>& columns) {
  std::vector<std::vector<std::string>> lines(1);
  for (const std::string& column : columns) lines[0].push_back(boost::to_upper_copy(column));
  for (const json::value& row : rows) {
    lines.emplace_back();
    for (const std::string& column : columns) lines.back().push_back(cell_text(row, column));
  }
  std::vector<std::size_t> widths(columns.size());
  for (const auto& cells : lines) {
    for (std::size_t at = 0; at < cells.size(); ++at) widths[at] = std::max(widths[at], character_count(cells[at]));
  }
  for (const auto& cells : lines) {
    std::string line;
    for (std::size_t at = 0; at < cells.size(); ++at)
      line.append(cells[at]).append(widths[at] - character_count(cells[at]) + 2, ' ');
    print_line(boost::trim_right_copy(line));
  }
}

Progress::~Progress() {
  if (has_line_to_clear_) std::fputs(std::string(clear_line).c_str(), stderr);
}

void Progress::show(std::uint64_t done, std::uint64_t total) {
  using namespace std::chrono_literals;
  const Clock::time_point now = Clock::now();
  if (now < next_) return;
  std::string text =
      done > 0 ? fmt::format("{}: {}", doing_, done) : fmt::format("{}: {} s", doing_, (now - started_) / 1s);
  if (total > 0) text += fmt::format(" of {}", total);
  has_line_to_clear_ = ::isatty(STDERR_FILENO) == 1;
  if (has_line_to_clear_) {
    fmt::print(stderr, "{}{}", clear_line, text);
  } else {
    report(text);
  }
  next_ = now + (has_line_to_clear_ ? 200ms : 5000ms);
}

}  // namespace leveret::ctl
