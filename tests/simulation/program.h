#pragma once

#include <optional>

#include "server/cluster/commands.h"
#include "server/cluster/node.h"
#include "tests/simulation/simulated_etcd.h"
#include "tests/simulation/simulated_network.h"
#include "tests/simulation/toy_broker.h"

namespace leveret::simulation {

// What all machines share.
struct Surroundings {
  World& world;
  Checker& checker;
  SimulatedEtcd& etcd;
  SimulatedNetwork& network;
};

// The program around one real Node, from its start until it exits. Destroying it is a power cut.
class Program final : cluster::Host, cluster::Network {
 public:
  Program(const Surroundings& surroundings, std::size_t machine, const cluster::Settings& settings, Volume& volume);
  ~Program() { process_.end(); }

  [[nodiscard]] const Process& process() const { return process_; }
  [[nodiscard]] bool is_serving() const { return node_.route().kind == cluster::Node::Route::Kind::here; }
  [[nodiscard]] bool is_leaving() const { return is_leaving_; }
  [[nodiscard]] cluster::Status status() const { return node_.status(); }

  [[nodiscard]] bool are_publishers_blocked() const { return broker_ && !has_enough_copies_; }
  // Returns how long the broker has been waiting for its commit to be safe.
  [[nodiscard]] Milliseconds commit_wait() const {
    return replicating_since_ ? world_.now() - *replicating_since_ : 0ms;
  }
  [[nodiscard]] bool has_unanswered_command() const { return unanswered_commands_ > 0; }

  void send_request();
  void notify_of_etcd_change();
  void switch_over(const std::string& to);
  void force_leader(const std::string& name);
  // The process ends when the node has left.
  void leave();

 private:
  void start_broker(cluster::Etcd::LeaseId lease) override;
  void on_commit_safe() override;
  void set_enough_copies(bool has_enough) override;
  void stop_broker(Stop how) override;
  void on_route_changed() override { has_route_changed_ = true; }
  void close_relays() override {}
  void refuse_to_join(const std::string& reason) override;
  [[nodiscard]] TimePoint wall_clock() override;
  void log(log::Level level, const std::string& text) override;
  [[nodiscard]] std::unique_ptr<cluster::Link> connect(const std::string& address) override;

  // Returns a command's callback, which counts `success` if the command is done.
  [[nodiscard]] cluster::Commands::Callback await_command(std::string_view success);
  void tick();
  void commit_soon(Milliseconds delay);
  void commit();
  void check_key_log();

  World& world_;
  Checker& checker_;
  SimulatedNetwork& network_;
  Volume& volume_;
  Process process_;
  Milliseconds clock_error_;
  SimulatedEtcd::Client etcd_;
  SimulatedDisk disk_;
  cluster::Node node_;
  cluster::Commands commands_{node_};
  std::optional<ToyBroker> broker_;
  std::optional<Stop> stop_;
  std::vector<cluster::CommitHeader> commits_;  // Those that the present broker has made.
  cluster::Node::Route route_;
  std::optional<Milliseconds> replicating_since_;
  std::size_t unanswered_commands_ = 0;
  bool has_enough_copies_ = true;
  bool has_route_changed_ = false;
  bool is_leaving_ = false;
};

}  // namespace leveret::simulation
