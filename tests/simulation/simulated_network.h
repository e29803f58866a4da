#pragma once

#include <map>
#include <optional>

#include "server/cluster/link.h"
#include "tests/simulation/process.h"

namespace leveret::simulation {

// Links that carry encoded messages in order, and may stall, close, or fall silent in either direction.
class SimulatedNetwork {
 public:
  using Acceptor = std::function<void(std::unique_ptr<cluster::Link>)>;

  explicit SimulatedNetwork(World& world);

  void listen(const std::string& address, const Process& process, Acceptor accept);
  [[nodiscard]] std::unique_ptr<cluster::Link> connect(const Process& from, const std::string& address);
  // Blocks one direction only. What is sent meanwhile either arrives afterwards, or is lost with all that follows it.
  void block(std::size_t from, std::size_t to, Milliseconds time) { blocked_until_[{from, to}] = world_.now() + time; }

 private:
  struct Stream;
  class End;
  struct Listener {
    Process process;
    Acceptor accept;
  };

  // Nullopt closes the stream.
  void transmit(const std::shared_ptr<Stream>& stream, std::optional<storage::Value> bytes);
  void deliver(Stream& stream);
  void damage(cluster::Message& message);

  World& world_;
  unsigned failures_;  // Per thousand messages.
  Milliseconds latency_;
  std::map<std::string, Listener> listeners_;
  std::map<std::pair<std::size_t, std::size_t>, Milliseconds> blocked_until_;
};

}  // namespace leveret::simulation
