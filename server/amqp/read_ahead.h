#pragma once

#include <algorithm>

#include "server/amqp/connection_context.h"
#include "server/base/timers.h"

namespace leveret {

// Keeps a socket moving while its connection waits for a slow disk. Some clients, Celery's among them, give up when
// TCP's window has been shut for a second, so now and then enough is read into memory to open it.
class ReadAhead final : private Timer {
 public:
  explicit ReadAhead(ConnectionContext& connection) : connection_(connection), broker_(connection.broker) {}
  ~ReadAhead() { connection_.amqp.read_ahead_bytes -= buffered_bytes_; }

  [[nodiscard]] bool wants_input() const { return is_reading_; }

  void note_received(std::size_t bytes) {
    if (is_reading_) set_buffered(buffered_bytes_ + bytes);
    received_ += bytes;
    if (received_ < window_opening_bytes) return;
    received_ = 0;
    opened_at_ = broker_.now();
    is_reading_ = false;
    cancel();
  }

  // Call this after each run of frames. `unread_bytes` have been received and not yet handled.
  void update(bool waits_for_disk, std::size_t unread_bytes) {
    set_buffered(std::min(buffered_bytes_, unread_bytes));
    if (!waits_for_disk) {
      is_reading_ = false;
      cancel();
    } else if (!is_reading_ && due() == never) {
      broker_.scheduler().timers().arm(*this, opened_at_ + longest_pause);
    }
  }

 private:
  // The window opens when 256 KiB of the receive buffer are free. The kernel joins packets into runs of up to about
  // 448 KiB, and frees a run only when all of it has been read.
  static constexpr std::size_t window_opening_bytes = (256U + 448U) << 10U;
  static constexpr Milliseconds longest_pause{800};

  void set_buffered(std::size_t bytes) {
    connection_.amqp.read_ahead_bytes += bytes - std::exchange(buffered_bytes_, bytes);
  }

  void on_due(TimePoint) override {
    received_ = 0;
    is_reading_ = connection_.amqp.read_ahead_bytes < broker_.limits().read_ahead_bytes;
    if (is_reading_) {
      connection_.transport.wake();
    } else {
      broker_.scheduler().timers().arm(*this, broker_.now() + longest_pause);
    }
  }

  ConnectionContext& connection_;
  Broker& broker_;
  TimePoint opened_at_ = broker_.now();
  std::size_t received_ = 0;  // Bytes received since `opened_at_`.
  std::size_t buffered_bytes_ = 0;
  bool is_reading_ = false;
};

}  // namespace leveret
