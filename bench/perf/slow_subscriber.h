#pragma once

#include "bench/perf/board.h"
#include "bench/perf/client.h"
#include "bench/perf/traffic.h"

namespace leveret::perf {

// Reads a conflating queue at no more than 10,000 messages a second, and must still end with every key's last value.
class SlowSubscriber final : public ClientOf<SlowSubscriber, Link> {
 public:
  SlowSubscriber(const Address& address, std::string queue, const Payload& payload, Board board)
      : ClientOf(address), queue_(std::move(queue)), payload_(payload), board_(std::move(board)) {
    link().call<protocol::BasicQosOk>(protocol::BasicQos{.prefetch_count = prefetch});
    link().call<protocol::BasicConsumeOk>(protocol::BasicConsume{.queue = queue_});
  }

  [[nodiscard]] std::uint64_t received() const { return received_; }

  void pace(Clock::time_point now) {
    if (now < next_acknowledgement_ || !acknowledge()) return;
    next_acknowledgement_ = now + std::chrono::milliseconds(10);
  }

  // Once every update is confirmed. An empty message of its own shows it the end of the queue.
  void catch_up() {
    append_publish(link(), {.queue = queue_}, "");
    for (; !has_ended_; link().take_events(*this)) {
      acknowledge();
      link().wait();
    }
    board_.require_current();
  }

  void on_delivery(std::uint64_t tag, std::string_view body) {
    last_tag_ = tag;
    has_ended_ = body.empty();
    if (has_ended_) return;
    board_.apply(payload_.check(body));
    ++received_;
  }
  static void on_confirm(std::uint64_t, bool) {}

 private:
  static constexpr std::uint16_t prefetch = 100;

  bool acknowledge() {
    if (last_tag_ == 0) return false;
    link().send(protocol::BasicAck{std::exchange(last_tag_, 0), true});
    return true;
  }

  std::string queue_;
  const Payload& payload_;
  Board board_;
  Clock::time_point next_acknowledgement_;
  std::uint64_t last_tag_ = 0;
  std::uint64_t received_ = 0;
  bool has_ended_ = false;
};

}  // namespace leveret::perf
