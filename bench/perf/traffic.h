#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "bench/perf/link.h"
#include "bench/perf/payload.h"
#include "protocol/field_writer.h"

// Steps for scenarios, each of which returns when it is done.
namespace leveret::perf {

void declare_queue(Link& link, std::string_view name, const protocol::Table& arguments = {});
[[nodiscard]] protocol::Table dead_letters_to(std::string_view queue);
[[nodiscard]] std::uint32_t message_count(Link& link, std::string_view queue);

struct Batch {
  std::string queue;  // Or the routing key, if there is an exchange.
  std::uint64_t count = 0;
  std::size_t body_bytes = 100;
  bool persistent = true;
  // If set, each message's stamp is the time at which it should expire.
  std::function<std::chrono::milliseconds(Clock::time_point now)> expiration;
  std::string exchange;
  std::size_t keys = 0;     // If set, messages go round this many routing keys.
  bool delays = false;      // The expiration is sent as an x-delay header instead.
  std::uint64_t first = 0;  // The number of the first message published.
  protocol::Table headers;  // Not with `delays`.
};

// Publishes numbered messages, and waits for their confirms.
void publish_batch(const Address& address, const Batch& batch);

// Consumes and acknowledges `batch.count` messages, each of which must be whole.
void consume_batch(const Address& address, const Batch& batch, const std::function<void(const Stamp&)>& on_message);
// Requires a number of at least `least`, and moves that past it. A gap shows at the end, as too few messages.
void require_order(const Stamp& stamp, std::uint64_t& least);
// As consume_batch(), but they must be numbered from `first` up.
void consume_in_order(const Address& address, const Batch& batch, std::uint64_t first = 0);

// A listener for Link::take_events(). Leveret confirms in order.
struct Counter {
  std::uint64_t confirmed = 0;
  std::uint64_t delivered = 0;
  std::function<void(std::string_view body)> on_body;

  void on_confirm(std::uint64_t tag, bool) { confirmed = tag; }
  void on_delivery(std::uint64_t, std::string_view body) {
    ++delivered;
    if (on_body) on_body(body);
  }
};

// Waits for more of the `count` deliveries that `counter` should get. Throws Loss if the broker falls silent.
void await_delivery(Link& link, const Counter& counter, std::uint64_t count);

void append_publish(Link& link, const Batch& batch, std::string_view body, std::string_view expiration = {});

}  // namespace leveret::perf
