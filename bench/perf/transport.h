#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "bench/perf/tls.h"
#include "protocol/buffer.h"

namespace leveret::perf {

// The broker nacked a publish, or closed the channel or the connection with an error.
struct Refusal : std::runtime_error {
  using runtime_error::runtime_error;
};
// The broker sent nothing for longer than the address's patience.
struct Silence : std::runtime_error {
  using runtime_error::runtime_error;
};

enum class Protocol : std::uint8_t { amqp, mqtt, valkey, nats };

struct Address {
  std::string host;
  std::string port;
  std::string user;
  std::string password;
  std::string virtual_host;
  bool uses_tls = false;
  std::chrono::seconds patience{20};  // With no progress for this long, a run fails.
  Protocol protocol = Protocol::amqp;

  [[nodiscard]] static Address parse(std::string_view uri);
};

// A TCP or TLS connection, made for load: the caller appends bytes, and says when to write and read.
class Transport {
 public:
  explicit Transport(const Address& address);
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;
  ~Transport();

  [[nodiscard]] int descriptor() const { return socket_; }
  [[nodiscard]] protocol::Buffer& output() { return output_; }
  // Sends `bytes` after the output so far, without copying them. They must not change while the connection lasts.
  void lend(std::string_view bytes);
  [[nodiscard]] std::size_t unsent_bytes() const { return output_.size() + lent_bytes_; }

  // These two never block.
  void write();
  void read();
  // Blocks until there is more to take, writing meanwhile.
  void wait();

 protected:
  // The view lasts until the next read() or release_input().
  [[nodiscard]] std::string_view unread() const { return unread_; }
  void take(std::size_t count) { unread_.remove_prefix(count); }
  // A thread's connections hand one large buffer round, which then stays in the processor's cache.
  void release_input() {
    if (unread_.size() <= most_bytes_moved && input_.capacity() > spare_input().capacity()) trade_input();
  }

 private:
  struct Loan {
    std::size_t position;  // How many bytes of the output go before it.
    std::string_view bytes;
  };

  static constexpr std::size_t most_bytes_moved = 4096;
  [[nodiscard]] static protocol::Buffer& spare_input();
  void trade_input();

  void connect(const Address& address);
  void write_with_loans();
  [[nodiscard]] std::size_t read_plain(std::span<char> room) const;

  int socket_ = -1;
  std::chrono::seconds patience_;
  std::optional<Tls> tls_;
  protocol::Buffer output_;
  std::vector<Loan> loans_;
  std::size_t lent_bytes_ = 0;
  protocol::Buffer input_;
  std::string_view unread_;
  std::size_t bytes_read_ = 0;
};

}  // namespace leveret::perf
