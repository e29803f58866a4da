#include "server/base/log.h"

#include <algorithm>
#include <boost/json/value.hpp>
#include <boost/nowide/utf/utf.hpp>
#include <chrono>
#include <memory>
#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <utility>

#include "server/base/table_json.h"

namespace leveret::log {
namespace {

spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger made("leveret", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern("%Y-%m-%dT%H:%M:%S.%e%z %l: %v");
    return made;
  }();
  return instance;
}

Format chosen_format = Format::text;

spdlog::level::level_enum level_in_spdlog(Level level) {
  switch (level) {
    case Level::debug: return spdlog::level::debug;
    case Level::info: return spdlog::level::info;
    case Level::error: return spdlog::level::err;
    default: return spdlog::level::warn;
  }
}

void write_object(Level level, boost::json::object members) {
  logger().log(level_in_spdlog(level), to_text(std::move(members)).substr(1));
}

void write_line(Level level, const std::string& text) {
  if (chosen_format == Format::json) return write_object(level, {{"message", text}});
  logger().log(level_in_spdlog(level), escape(text));
}

// Belongs to the broker thread.
class RateLimit {
 public:
  bool admit() {
    const auto now = std::chrono::steady_clock::now();
    if (now >= window_end_) {
      if (lines_ > lines_per_window) warning("{} more warnings were not logged", lines_ - lines_per_window);
      window_end_ = now + window;
      lines_ = 0;
    }
    return ++lines_ <= lines_per_window;
  }

 private:
  static constexpr std::chrono::seconds window{10};
  static constexpr std::size_t lines_per_window = 50;

  std::chrono::steady_clock::time_point window_end_;
  std::size_t lines_ = 0;
};

bool is_admitted(Level level) {
  static RateLimit peer_limit;
  return is_enabled(level) && (level != Level::peer_warning || peer_limit.admit());
}

}  // namespace

std::string escape(std::string_view text) {
  namespace utf = boost::nowide::utf;
  constexpr utf::code_point first_after_controls = 0xA0;
  const auto is_plain = [](char byte) { return byte >= ' ' && byte <= '~'; };
  std::string escaped;
  while (true) {
    const char* other = std::ranges::find_if_not(text, is_plain);
    escaped.append(text.begin(), other);
    if (other == text.end()) return escaped;
    const char* next = other;
    const utf::code_point character = utf::utf_traits<char>::decode(next, text.end());
    if (utf::is_valid_codepoint(character) && character >= first_after_controls) {
      escaped.append(other, next);
    } else {
      escaped += fmt::format("\\x{:02x}", static_cast<unsigned char>(*other));
      next = other + 1;
    }
    text = {next, text.end()};
  }
}

void configure(Format format, Level least) {
  chosen_format = format;
  logger().set_level(level_in_spdlog(least));
  // In JSON, the message is the object's remaining members and its closing brace.
  if (format == Format::json) logger().set_pattern(R"({"time":"%Y-%m-%dT%H:%M:%S.%e%z","level":"%l",%v)");
}

bool is_enabled(Level level) { return logger().should_log(level_in_spdlog(level)); }

void write(Level level, fmt::string_view format, fmt::format_args args) {
  if (!is_admitted(level)) return;
  write_line(level, fmt::vformat(format, args));
}

void audit(Level level, std::string_view event, const Actor* actor, protocol::TableView details) {
  if (!is_admitted(level)) return;
  const boost::json::object shown = to_json(details);
  const boost::json::value user = actor != nullptr ? boost::json::value(actor->user) : nullptr;
  const bool has_address = actor != nullptr && !actor->address.empty();
  const std::string summary = fmt::format("audit: {} by {}{}{}", event, actor != nullptr ? to_text(user) : "the broker",
                                          has_address ? " from " : "", has_address ? actor->address : "");
  if (chosen_format == Format::text) return write_line(level, summary + ' ' + to_text(shown));
  write_object(level, {{"message", summary},
                       {"event", event},
                       {"user", user},
                       {"from", has_address ? boost::json::value(actor->address) : nullptr},
                       {"details", shown}});
}

}  // namespace leveret::log
