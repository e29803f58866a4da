#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "protocol/error.h"
#include "server/broker/refusal_pacer.h"
#include "server/paging/usage.h"
#include "server/topology/tenant_limits.h"

namespace leveret {

class Exchange;
class Message;
class VirtualHost;

// What one virtual host uses, and its limits. A limit only refuses more; lowering it takes nothing away.
class Quota {
 public:
  // A message or key counts as its body and this much more, so that empty ones are not free.
  static constexpr std::uint64_t bytes_per_message = 100;

  explicit Quota(VirtualHost& host) : host_(host) {}

  [[nodiscard]] const TenantLimits& limits() const { return limits_; }
  void set_limits(TenantLimits limits);

  [[nodiscard]] std::uint64_t stored_bytes() const {
    return values.body_bytes + queued.body_bytes + (values.messages + queued.messages) * bytes_per_message;
  }
  // Returns how much is used of one of TenantLimits::of_host.
  [[nodiscard]] std::uint64_t used(std::string_view limit) const;
  [[nodiscard]] bool is_out_of_bytes() const { return stored_bytes() >= most_stored_bytes_; }
  [[nodiscard]] bool limits_keys() const { return most_cached_keys_ != TenantLimits::unlimited; }

  // Each returns an error that names the limit, if there is no room for what it is given.
  [[nodiscard]] protocol::MaybeError check_connection(std::string_view user) const;
  [[nodiscard]] protocol::MaybeError check_queue(std::string_view name) const;
  [[nodiscard]] protocol::MaybeError check_bytes(Exchange& exchange, const Message& message) const;
  [[nodiscard]] protocol::MaybeError check_keys(Exchange& exchange, const Message& message,
                                                std::span<const std::string_view> keys) const;

  Usage values;  // In caches.
  Usage queued;  // In queues, streams, histories and delays.
  std::uint64_t connections = 0;
  std::uint64_t queues = 0;  // Direct-reply queues are not counted.
  RefusalPacer pacer;

 private:
  VirtualHost& host_;
  TenantLimits limits_;
  // These repeat `limits_`, because every publish reads them.
  std::uint64_t most_stored_bytes_ = TenantLimits::unlimited;
  std::uint64_t most_cached_keys_ = TenantLimits::unlimited;
};

}  // namespace leveret
