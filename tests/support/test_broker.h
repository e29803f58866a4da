#pragma once

#include <chrono>
#include <memory>
#include <vector>

#include "server/amqp/amqp_context.h"
#include "server/broker/broker.h"
#include "server/exchanges/built_in.h"
#include "server/mqtt/service.h"

namespace leveret::test {

class Wire;

// Thresholds so small that a few short messages cross every one.
[[nodiscard]] Limits tiny_limits();

// The socket-free broker under a manual clock and a disk that the test controls. It stands in for the event loop.
class TestBroker {
 public:
  static constexpr TimePoint start_time{std::chrono::seconds(1'800'000'000)};

  explicit TestBroker(storage::Database& database, const Limits& limits = {},
                      ExchangeTypes types = built_in_exchange_types());

  [[nodiscard]] Broker& core() { return *broker_; }
  [[nodiscard]] AmqpContext& amqp() { return amqp_; }
  [[nodiscard]] TimePoint now() const { return now_; }

  // Turns MQTT on, for this broker and the later ones. A client with no user name is guest.
  void start_mqtt();

  // Loads a definitions document.
  void import(std::string_view definitions);

  // Runs turns until there is nothing left to do.
  void settle();
  // From now on, until it is called again with false, nothing happens except in run_turn().
  void step_by_hand(bool by_hand = true);
  // False if there was nothing to do.
  bool run_turn();
  // Stops at each timer on the way.
  void advance(Milliseconds duration);

  // Moves the clock and fires nothing yet, as when the broker has been busy.
  void jump(Milliseconds duration) { broker_->set_time(now_ += duration); }

  // While the disk is held, a commit is cut but does not finish.
  void hold_disk() { disk_held_ = true; }
  void release_disk();
  // Lets one commit finish while the disk is held.
  void finish_one_commit();

  // Each drops every connection, lets `downtime` pass, and starts again. A crash loses what is not synced.
  void restart(Milliseconds downtime = {});
  void crash(Milliseconds downtime = {});
  // These start a cluster's leader, for which the disk stands for the whole in-sync set.
  void restart_as_leader();
  void fail_over(Milliseconds downtime = {});

 private:
  friend class Wire;

  void start();
  void shut_down_connections();

  storage::Database& database_;
  Limits limits_;
  ExchangeTypes types_;
  TimePoint now_ = start_time;
  storage::Store::Mode mode_ = storage::Store::Mode::alone;
  bool disk_held_ = false;
  bool by_hand_ = false;
  const storage::Commit* writing_ = nullptr;
  ConnectionRegistry connections_;
  AmqpContext amqp_{connections_};
  std::unique_ptr<storage::Store> store_;
  std::unique_ptr<Broker> broker_;
  std::unique_ptr<mqtt::Service> mqtt_;
  std::vector<Wire*> wires_;
  std::vector<Wire*> woken_;
};

}  // namespace leveret::test
