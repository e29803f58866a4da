#pragma once

#include <boost/json/object.hpp>
#include <cstdint>
#include <functional>
#include <string>

#include "bench/perf/link.h"
#include "protocol/field_writer.h"

namespace leveret::perf::scaling {

using Fields = boost::json::object;

// Takes booleans, integers, strings and arrays of them.
[[nodiscard]] protocol::Table to_table(const Fields& fields);
[[nodiscard]] std::string numbered(std::string_view prefix, std::uint64_t number);
[[nodiscard]] Fields with_dead_letters(std::string_view queue, Fields arguments = {});

// A link that sends without waiting, and counts deliveries while it waits for a reply. What it declares is durable, and
// what it publishes is persistent.
class Client {
 public:
  explicit Client(const Address& address) : link_(address) {}

  void declare_exchange(std::string_view name, std::string_view type, const Fields& arguments = {});
  void declare_queue(std::string_view name, const Fields& arguments = {});
  void bind(std::string_view queue, std::string_view exchange, std::string_view key, const Fields& arguments = {});
  // Declares the queues "q0", "q1" and so on, each bound to the exchange with `key`.
  void declare_bound_queues(std::uint64_t count, std::string_view exchange, std::string_view key = "",
                            const Fields& arguments = {});
  void consume(std::string_view queue, const Fields& arguments = {});
  void publish(std::string_view exchange, std::string_view key, std::string_view body = "message",
               const Fields& headers = {});
  // Publishes `count` messages to the queue, and waits for their confirms.
  void fill(std::string_view queue, std::uint64_t count, std::string_view body = "message");
  // Publishes to the keys "k.0", "k.1" and so on, and waits for the confirms.
  void publish_keys(std::string_view exchange, std::uint64_t count);
  void send(const auto& method) {
    if (link_.output().size() > most_unsent_bytes) round_trip();
    link_.send(method);
  }
  // The reply's views last until the next call.
  template <typename Reply>
  Reply call(const auto& request) {
    link_.send(request);
    protocol::Reader arguments = await_reply(Reply::id);
    return protocol::read_method<Reply>(arguments);
  }
  // Publishes are confirmed unless this is called before the first.
  void select_transactions();
  void flush() { link_.write(); }
  void close() { link_.close(); }

  // Returns once the broker has taken all that was sent, and has confirmed every publish.
  void finish();
  // Returns once this many deliveries have come in all. Their tags count from 1.
  void await_deliveries(std::uint64_t count);
  // Returns once the queue has exactly this many ready messages.
  void await_ready(std::string_view queue, std::uint64_t count);
  [[nodiscard]] std::uint64_t ready(std::string_view queue);
  [[nodiscard]] std::uint64_t delivered() const { return delivered_; }

  // For Link::take_events().
  void on_confirm(std::uint64_t tag, bool) { confirmed_ = tag; }
  void on_delivery(std::uint64_t, std::string_view) { ++delivered_; }
  bool takes_reply(protocol::MethodId id, protocol::Reader& arguments);

 private:
  enum class Mode : std::uint8_t { unset, confirms, transactions };
  static constexpr std::size_t most_unsent_bytes = 4U << 20U;

  void round_trip();
  [[nodiscard]] protocol::Reader await_reply(protocol::MethodId id);
  void wait_until(const std::function<bool()>& is_done);

  Link link_;
  Mode mode_ = Mode::unset;
  std::uint64_t awaited_confirms_ = 0;
  std::uint64_t confirmed_ = 0;
  std::uint64_t delivered_ = 0;
  protocol::MethodId awaited_reply_ = 0;
  std::string reply_;
};

}  // namespace leveret::perf::scaling
