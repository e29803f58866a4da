#pragma once

#include <cstdint>
#include <string>

#include "server/base/clock.h"
#include "server/base/log.h"
#include "server/cluster/etcd.h"

namespace leveret::cluster {

// The program around a Node: its broker, its clients and its log. No call may call the node back before it returns.
class Host {
 public:
  enum class Stop : std::uint8_t {
    clean,    // The broker's last commits are replicated first.
    abandon,  // No more commits will be reported safe. This may follow a clean stop that has not ended.
  };

  // Recovers a broker that gives its commits to Node::replicate(), and that admits no client yet. The node gets no
  // ticks meanwhile, so if that takes long the host must renew the lease.
  virtual void start_broker(Etcd::LeaseId lease) = 0;
  // The commit last given to Node::replicate() may be confirmed.
  virtual void on_commit_safe() = 0;
  // Each broker starts as if this had been called with true.
  virtual void set_enough_copies(bool has_enough) = 0;
  // Must lead to one call of Node::on_broker_stopped() for each broker, even if a clean stop is then abandoned.
  virtual void stop_broker(Stop how) = 0;

  // Node::route() has changed.
  virtual void on_route_changed() = 0;
  // The leader that clients were relayed to is deposed or silent.
  virtual void close_relays() = 0;
  // This node's data does not belong to the cluster, so the program must end.
  virtual void refuse_to_join(const std::string& reason) = 0;

  [[nodiscard]] virtual TimePoint wall_clock() = 0;
  virtual void log(log::Level level, const std::string& text) = 0;

 protected:
  ~Host() = default;
};

}  // namespace leveret::cluster
