#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "server/amqp/connection.h"
#include "tests/support/test_broker.h"

namespace leveret::test {

// Stands in for a socket: carries bytes between a test and one connection of a TestBroker.
class Wire final : private Transport {
 public:
  explicit Wire(TestBroker& broker) : broker_(broker) { broker_.wires_.push_back(this); }
  Wire(const Wire&) = delete;
  Wire& operator=(const Wire&) = delete;
  ~Wire() { std::erase(broker_.wires_, this); }

  void connect(const Peer& peer) {
    unsent_.clear();
    received_.clear();
    connection_.emplace(broker_.core(), static_cast<Transport&>(*this), broker_.pool_, peer);
  }
  void disconnect() { connection_.reset(); }
  void shut_down() {
    if (connection_) connection_->shut_down();
  }
  [[nodiscard]] bool is_connected() const { return connection_.has_value(); }
  [[nodiscard]] bool has_ended() const { return !connection_ || connection_->phase() >= Connection::Phase::finished; }

  void write(std::string_view bytes) {
    unsent_.append(bytes);
    broker_.settle();
  }
  // What the broker has not taken.
  [[nodiscard]] std::size_t unsent_bytes() const { return unsent_.size(); }
  [[nodiscard]] protocol::Buffer& received() { return received_; }

  // The broker takes at most this much in one read.
  void set_read_size(std::size_t size) { read_size_ = size; }
  void set_reading(bool reading) {
    reading_ = reading;
    broker_.settle();
  }

  // True if there was anything to do. Like a session, it does nothing for a connection that has not woken it.
  bool serve() {
    if (!connection_) return false;
    const bool woken = std::exchange(woken_, false);
    if (woken) connection_->resume();
    if (connection_->phase() == Connection::Phase::dead) {
      disconnect();
      return true;
    }
    const bool writes = reading_ && connection_->has_output();
    if (writes) {
      const std::string_view output = connection_->output();
      received_.append(output);
      connection_->sent(output.size());
    }
    const bool reads = !unsent_.empty() && connection_->wants_input();
    if (reads) {
      const std::string_view bytes = unsent_.view().substr(0, read_size_);
      connection_->receive(bytes);
      unsent_.consume(bytes.size());
    }
    return woken || writes || reads;
  }

 private:
  void wake() override { woken_ = true; }

  TestBroker& broker_;
  protocol::Buffer unsent_;
  protocol::Buffer received_;
  std::size_t read_size_ = 128U << 10U;
  bool reading_ = true;
  bool woken_ = false;
  std::optional<Connection> connection_;
};

}  // namespace leveret::test
