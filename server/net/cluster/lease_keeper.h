#pragma once

#include <boost/asio/io_context.hpp>
#include <thread>

#include "server/net/cluster/etcd_client.h"

namespace leveret {

// Renews a lease from a thread of its own, for as long as it lives. It covers a recovery that occupies the node's
// thread.
class LeaseKeeper {
 public:
  LeaseKeeper(const EtcdClient& model, cluster::Etcd::LeaseId lease, Milliseconds interval) : etcd_(io_, model) {
    spawn(io_, renew(lease, interval));
    thread_ = std::jthread([this] { io_.run(); });
  }
  LeaseKeeper(const LeaseKeeper&) = delete;
  LeaseKeeper& operator=(const LeaseKeeper&) = delete;
  ~LeaseKeeper() { io_.stop(); }

 private:
  Async<> renew(cluster::Etcd::LeaseId lease, Milliseconds interval) {
    while (true) {
      co_await sleep_for(interval);
      etcd_.renew_lease(lease, [](const auto&) {});
    }
  }

  boost::asio::io_context io_{1};
  EtcdClient etcd_;
  std::jthread thread_;
};

}  // namespace leveret
