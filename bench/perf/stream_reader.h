#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "bench/perf/link.h"
#include "bench/perf/payload.h"
#include "protocol/field_writer.h"

namespace leveret::perf {

// Consumes a stream, and requires whole bodies at consecutive offsets. It acknowledges a quarter of its window at once.
class StreamReader {
 public:
  using Check = std::function<void(std::uint64_t offset, const Stamp& stamp)>;

  StreamReader(const Address& address, std::string stream, const Payload& payload, std::uint16_t prefetch, Check check);

  // Each of these requires that no delivery of an earlier start is still to come.
  void start_at_first();
  void start_at(std::uint64_t offset);
  // The first delivery must be that of `offset`.
  void start_at(std::chrono::sys_seconds time, std::uint64_t offset);

  // Returns the offset that is due next.
  [[nodiscard]] std::uint64_t offset() const { return offset_; }
  // Waits for deliveries, and takes all that have come. Throws Loss if the broker falls silent before offset `end`.
  void read_some(std::uint64_t end);
  void read_until(std::uint64_t end);

  // For Link::take_events().
  void on_headers(protocol::TableView headers);
  void on_delivery(std::uint64_t tag, std::string_view body);
  static void on_confirm(std::uint64_t, bool) { throw std::runtime_error("a consumer got a confirm"); }

 private:
  void start(std::uint64_t offset, const std::function<void(protocol::FieldWriter&)>& write_place);
  void acknowledge();

  Link link_;
  std::string stream_;
  const Payload& payload_;
  std::uint16_t prefetch_;
  Check check_;
  bool is_consuming_ = false;
  std::uint64_t offset_ = 0;
  std::uint64_t last_tag_ = 0;
  std::uint64_t acknowledged_tag_ = 0;
};

}  // namespace leveret::perf
