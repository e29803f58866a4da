#pragma once

#include <fmt/core.h>
#include <map>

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
  // Whether a leader has brought this copy up to date since the program started.
  bool has_caught_up = false;
  std::map<DiskId, CommitHeader> reported_commits{};  // From the last report of any leader that this node followed.

  [[nodiscard]] const View& view() const { return coordinator.view(); }
  // The node may have later commits, if it is down.
  [[nodiscard]] CommitHeader last_known_commit(const Registration& node) const {
    const auto reported = reported_commits.find(node.disk);
    return reported != reported_commits.end() && node.last_commit.precedes(reported->second) ? reported->second
                                                                                             : node.last_commit;
  }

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
