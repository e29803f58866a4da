#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "bench/perf/transport.h"

namespace leveret::perf {

// Throws Refusal if an answer from JetStream is an error.
void require_jetstream_success(std::string_view answer);

// A key-value bucket on disk that keeps each key's last value, set up as the NATS clients do. It is deleted at the end.
class NatsBucket {
 public:
  NatsBucket(const Address& address, std::string name);
  NatsBucket(const NatsBucket&) = delete;
  NatsBucket& operator=(const NatsBucket&) = delete;
  ~NatsBucket();

  // Has the server send every value to `subject`, and then every update.
  void watch(std::string_view subject) const;
  [[nodiscard]] std::uint64_t size() const;

 private:
  // Each request has a connection of its own, since the server closes one that leaves its pings unanswered.
  [[nodiscard]] std::string request(std::string_view operation, std::string_view json = {}) const;

  const Address& address_;
  std::string name_;
};

}  // namespace leveret::perf
