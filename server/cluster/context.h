#pragma once

#include <fmt/core.h>

#include "server/cluster/coordinator.h"
#include "server/cluster/host.h"
#include "server/cluster/link.h"
#include "server/cluster/replica.h"
#include "server/cluster/settings.h"

namespace leveret::cluster {

// What the parts of one node share.
struct Context {
  Settings settings;
  Host& host;
  Network& network;
  Disk& disk;
  Replica replica;
  Coordinator coordinator;
  Milliseconds now{};  // The ticks so far.

  [[nodiscard]] const View& view() const { return coordinator.view(); }

  template <typename... Args>
  void info(fmt::format_string<Args...> format, Args&&... args) {
    host.log(log::Level::info, fmt::format(format, std::forward<Args>(args)...));
  }
  template <typename... Args>
  void warning(fmt::format_string<Args...> format, Args&&... args) {
    host.log(log::Level::warning, fmt::format(format, std::forward<Args>(args)...));
  }
};

}  // namespace leveret::cluster
