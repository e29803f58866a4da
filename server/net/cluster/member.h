#pragma once

#include <functional>
#include <memory>
#include <string>

#include "server/cluster/commands.h"
#include "server/cluster/node.h"
#include "server/http/cluster.h"
#include "server/net/cluster/directory_disk.h"
#include "server/net/cluster/etcd_client.h"
#include "server/net/cluster/local_users.h"
#include "server/net/cluster/relays.h"
#include "server/net/server.h"
#include "server/net/system_clock.h"

namespace leveret {

// Makes a server one node of a cluster. It gives a cluster::Node its sockets, disk and ticks, runs a broker in the
// server while that node leads, and relays the server's clients while another does.
// Belongs to the thread that runs `io`, which must not run again once this object has been destroyed.
class ClusterMember final : private cluster::Host, private cluster::Network, private http::Cluster {
 public:
  // Reads the credentials, takes the port and claims the data directory, in that order. Throws std::runtime_error.
  ClusterMember(boost::asio::io_context& io, Server& server, const Options& options, const ClusterOptions& settings,
                const storage::DatabaseOptions& database);

  [[nodiscard]] bool has_new_directory() const { return has_new_directory_; }
  [[nodiscard]] std::string describe_port() const { return "for cluster on " + listener_.address(); }
  // Returns why the node has refused to join and stopped `io`, or "" if it has not.
  [[nodiscard]] const std::string& refusal() const { return refusal_; }

  // Hands over if this node leads. When `on_left` is called, the program may end.
  void leave(std::function<void()> on_left) { node_.leave(std::move(on_left)); }

 private:
  void start_broker(cluster::Etcd::LeaseId lease) override;
  void on_commit_safe() override;
  void set_enough_copies(bool has_enough) override;
  void stop_broker(Stop how) override;
  void on_route_changed() override { relays_.wake_held(); }
  void close_relays() override { relays_.close_all(); }
  void refuse_to_join(const std::string& reason) override;
  [[nodiscard]] TimePoint wall_clock() override { return clock_.now(); }
  void log(log::Level level, const std::string& text) override;

  [[nodiscard]] std::unique_ptr<cluster::Link> connect(const std::string& address) override;

  [[nodiscard]] cluster::Commands& commands() override { return commands_; }
  [[nodiscard]] bool serves_here() const override { return node_.route().kind == cluster::Node::Route::Kind::here; }
  [[nodiscard]] bool has_route() const override { return node_.route().kind != cluster::Node::Route::Kind::nowhere; }
  [[nodiscard]] Async<std::unique_ptr<http::Upstream>> open_relay(const Peer& peer, const SSL* tls) override {
    return relays_.open_http(peer, tls);
  }
  void find_user(const std::string& name, std::function<void(std::shared_ptr<const Users>)> done) override;
  void verify_leadership(std::function<void(bool)> done) override;

  [[nodiscard]] cluster::Settings node_settings() const;
  [[nodiscard]] cluster::StoredState peek_at_disk();
  Async<> tick();
  Async<> take_call(SocketStream stream);
  void ask_etcd_for_leadership();

  boost::asio::io_context& io_;
  Server& server_;
  const Options& options_;
  const ClusterOptions& settings_;
  SystemClock clock_;
  ClusterCredentials credentials_;
  NodeProtocol protocol_;
  LocalUsers users_;
  Listener listener_;
  DirectoryDisk disk_;
  bool has_new_directory_ = disk_.directory().is_being_created();
  EtcdClient etcd_;
  Relays relays_;
  cluster::Node node_;
  cluster::Commands commands_{node_};
  bool is_stopping_broker_ = false;
  std::vector<std::function<void(bool)>> verifications_;  // These wait for a read of etcd that has not begun.
  bool is_verifying_ = false;
  std::string refusal_;
};

}  // namespace leveret
