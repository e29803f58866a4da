#include "server/base/log.h"

#include <chrono>
#include <memory>
#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <utility>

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

// Belongs to the broker thread.
class RateLimit {
 public:
  bool admit() {
    const auto now = std::chrono::steady_clock::now();
    if (now >= window_end_) {
      if (lines_ > lines_per_window) logger().warn("{} more warnings were not logged", lines_ - lines_per_window);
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

}  // namespace

std::string escape(std::string_view text) {
  std::string escaped;
  for (const char character : text) {
    const auto byte = static_cast<unsigned char>(character);
    if (byte < 0x20 || byte == 0x7F) {
      escaped += fmt::format("\\x{:02x}", byte);
    } else {
      escaped += character;
    }
  }
  return escaped;
}

void write(Level level, fmt::string_view format, fmt::format_args args) {
  static RateLimit peer_limit;
  if (level == Level::peer_warning && !peer_limit.admit()) return;
  const std::string line = escape(fmt::vformat(format, args));
  switch (level) {
    case Level::info: return logger().info(line);
    case Level::warning:
    case Level::peer_warning: return logger().warn(line);
    case Level::error: return logger().error(line);
  }
}

}  // namespace leveret::log
