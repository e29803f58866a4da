#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "server/amqp/connection.h"
#include "server/mqtt/connection.h"
#include "tests/support/test_broker.h"

namespace leveret::test {

// Stands in for a socket: carries bytes between a test and one connection of a TestBroker.
class Wire final : private Transport {
 public:
  explicit Wire(TestBroker& broker) : broker_(broker) { broker_.wires_.push_back(this); }
  Wire(const Wire&) = delete;
  Wire& operator=(const Wire&) = delete;
  ~Wire() {
    disconnect();
    std::erase(broker_.wires_, this);
    std::erase(broker_.woken_, this);
  }

  void connect(const Peer& peer) {
    start_afresh();
    connection_ = std::make_unique<Connection>(broker_.core(), static_cast<Transport&>(*this), broker_.amqp_, peer);
  }
  // Requires TestBroker::start_mqtt().
  void connect_mqtt(const Peer& peer) {
    start_afresh();
    connection_ = std::make_unique<mqtt::Connection>(*broker_.mqtt_, static_cast<Transport&>(*this), peer, false);
  }
  void disconnect() { connection_.reset(); }
  // The broker finds out about these only if it asks.
  void hang_up_unnoticed() { has_hung_up_ = true; }
  void reset_unnoticed() { was_reset_ = has_hung_up_ = true; }
  void shut_down() {
    if (connection_) connection_->stop();
  }
  [[nodiscard]] bool is_connected() const { return connection_ != nullptr; }
  [[nodiscard]] bool has_ended() const {
    return !connection_ || connection_->state() != ServedConnection::State::running;
  }

  void write(std::string_view bytes) {
    unsent_.append(bytes);
    broker_.settle();
  }
  // What the broker has not taken.
  [[nodiscard]] std::size_t unsent_bytes() const { return unsent_.size(); }
  [[nodiscard]] protocol::Buffer& received() { return received_; }

  // The broker takes at most this much in one read.
  void set_read_size(std::size_t size) { read_size_ = size; }
  // From now on, large bodies are read into their messages and sent from them, as on a plain socket.
  void spare_copies() { spares_copies_ = true; }
  // How much input has gone straight into messages.
  [[nodiscard]] std::size_t uncopied_bytes() const { return uncopied_bytes_; }
  void set_reading(bool reading) {
    reading_ = reading;
    wake();
    broker_.settle();
  }

  // The two things that a session does: the first only when it has been woken, and the second when it has input.
  void serve() {
    if (!connection_) return;
    connection_->resume();
    if (connection_->state() == ServedConnection::State::dead) return disconnect();
    if (!reading_ || !connection_->has_output()) return;
    OutputParts parts;
    if (spares_copies_) {
      connection_->gather_output(parts);
    } else {
      parts.push_back(connection_->output());
    }
    const std::size_t size_before = received_.size();
    for (const std::string_view part : parts) received_.append(part);
    connection_->sent(received_.size() - size_before);
    if (connection_->has_output()) wake();
  }
  bool offer_input() {
    if (!connection_ || unsent_.empty() || !connection_->wants_input()) return false;
    if (const std::span<char> room = spares_copies_ ? connection_->body_room() : std::span<char>(); !room.empty()) {
      const std::size_t count = unsent_.view().copy(room.data(), std::min(room.size(), most_read_into_room));
      connection_->receive_in_body_room(count);
      unsent_.consume(count);
      uncopied_bytes_ += count;
      return true;
    }
    const std::string_view bytes = unsent_.view().substr(0, read_size_);
    connection_->receive(bytes);
    unsent_.consume(bytes.size());
    return true;
  }

 private:
  static constexpr std::size_t most_read_into_room = 50'000;

  void start_afresh() {
    unsent_.clear();
    received_.clear();
    was_reset_ = has_hung_up_ = false;
    disconnect();
  }
  bool has_peer_left() override { return has_hung_up_; }
  bool was_reset() override { return was_reset_; }
  void wake() override {
    if (std::ranges::count(broker_.woken_, this) == 0) broker_.woken_.push_back(this);
  }

  TestBroker& broker_;
  protocol::Buffer unsent_;
  protocol::Buffer received_;
  std::size_t read_size_ = 128U << 10U;
  bool reading_ = true;
  bool has_hung_up_ = false;
  bool was_reset_ = false;
  bool spares_copies_ = false;
  std::size_t uncopied_bytes_ = 0;

  std::unique_ptr<ServedConnection> connection_;
};

}  // namespace leveret::test
