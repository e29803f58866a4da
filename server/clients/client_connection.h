#pragma once

#include <chrono>
#include <cstdint>
#include <fmt/format.h>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/base/traffic.h"
#include "server/clients/client.h"
#include "server/clients/connection_registry.h"

namespace leveret {

struct ConnectionDetails {
  std::string_view protocol;
  bool is_waiting_to_publish = false;
  std::size_t channel_max = 0;
  std::size_t frame_max = 0;
  std::chrono::seconds heartbeat{};
  std::uint64_t unacknowledged = 0;  // Deliveries that belong to no channel.
};

struct ChannelDetails {
  std::uint16_t number = 0;
  bool confirms = false;
  bool is_transactional = false;
  std::size_t consumers = 0;
  std::uint16_t prefetch_count = 0;
  std::uint16_t global_prefetch_count = 0;
  std::uint64_t unacknowledged = 0;
  std::uint64_t unconfirmed = 0;
  std::uint64_t uncommitted_messages = 0;
  std::uint64_t uncommitted_acks = 0;
  Traffic::Readings traffic{};
};

[[nodiscard]] inline std::string channel_name(std::string_view connection, std::uint16_t number) {
  return fmt::format("{} ({})", connection, number);
}

// A connection of any protocol, as an operator sees it.
class ClientConnection {
 public:
  ClientConnection(const ClientConnection&) = delete;
  ClientConnection& operator=(const ClientConnection&) = delete;

  [[nodiscard]] const std::string& name() const { return key_.first; }
  [[nodiscard]] TimePoint opened_at() const { return opened_at_; }
  [[nodiscard]] const Meter& bytes_received() const { return bytes_received_; }
  [[nodiscard]] const Meter& bytes_sent() const { return bytes_sent_; }

  [[nodiscard]] virtual const Client& client() const = 0;
  [[nodiscard]] virtual ConnectionDetails details() const = 0;
  // Returns the numbers of the open channels, in order. Not every protocol has channels.
  [[nodiscard]] virtual std::vector<std::uint16_t> channel_numbers() const { return {}; }
  // Returns nullopt unless that channel is open.
  [[nodiscard]] virtual std::optional<ChannelDetails> channel_details(std::uint16_t /*number*/) const {
    return std::nullopt;
  }
  // Requires that the channel is open.
  [[nodiscard]] virtual std::vector<const Consumer*> channel_consumers(std::uint16_t /*number*/) const { return {}; }

  // Tells the client why, and leaves the registry. Requires an open Operation: one for all the connections that close
  // together, so that none of them is given another's requeued messages.
  virtual void shut_down(std::string_view reason) = 0;

 protected:
  ClientConnection(Broker& broker, ConnectionRegistry& registry) : broker_(broker), registry_(registry) {}
  ~ClientConnection() = default;

  [[nodiscard]] Broker& broker() const { return broker_; }

  // A connection is registered from the end of its handshake until it begins to close.
  void join_registry();
  void leave_registry();

  void count_received(std::size_t bytes) {
    bytes_received_.add(broker_.now(), bytes);
    broker_.statistics().bytes_received += bytes;
  }
  void count_sent(std::size_t bytes) {
    bytes_sent_.add(broker_.now(), bytes);
    broker_.statistics().bytes_sent += bytes;
  }

 private:
  Broker& broker_;
  ConnectionRegistry& registry_;
  ConnectionRegistry::Key key_;
  TimePoint opened_at_;
  Meter bytes_received_;
  Meter bytes_sent_;
};

}  // namespace leveret
