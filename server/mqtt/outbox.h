#pragma once

#include <string_view>
#include <vector>

#include "protocol/buffer.h"
#include "server/base/buffer_pool.h"
#include "server/clients/transport.h"
#include "server/message/message.h"
#include "storage/store.h"

namespace leveret::mqtt {

// What one connection has yet to send, in order. Among the bytes are stops: a wait for a commit, or a large body, which
// is sent from its message so that its subscribers do not each need a copy.
class Outbox final : private storage::SyncWaiter {
 public:
  using Pool = BufferPool<protocol::Buffer, 8U << 20U>;

  static constexpr std::size_t large_body_bytes = 16U << 10U;

  Outbox(Transport& transport, storage::Store& store, Pool& pool) : transport_(transport), store_(store), pool_(pool) {}

  // Returns the buffer to append to.
  [[nodiscard]] protocol::Buffer& back() {
    if (bytes_.empty()) prepare();
    return bytes_;
  }
  void append_body(const MessagePtr& message);
  // What is appended from now on is sent only when every change so far is synced.
  void hold_until_synced();

  [[nodiscard]] bool empty() const { return bytes_.empty() && body_bytes_ == 0; }
  // Whether front() has anything.
  [[nodiscard]] bool is_ready() const;
  [[nodiscard]] std::string_view front();
  void consume(std::size_t count);

  // Deliveries wait in their queues while the outbox is congested.
  [[nodiscard]] bool is_congested() const { return bytes_.size() + body_bytes_ >= congested_bytes; }
  // Whether the outbox, even if congested, takes a delivery that would otherwise be dropped.
  [[nodiscard]] bool has_spare_room() const { return bytes_.size() + body_bytes_ < overflowing_bytes / 2; }
  // Deliveries never cause this, so it means that the client sends requests and does not read the answers.
  [[nodiscard]] bool is_overflowing() const { return bytes_.size() >= overflowing_bytes; }

 private:
  static constexpr std::size_t congested_bytes = 256U << 10U;
  static constexpr std::size_t overflowing_bytes = 8U << 20U;

  struct Stop {
    std::uint64_t position;  // How many of `bytes_`, sent or not, come before it.
    storage::CommitNumber commit{};
    MessagePtr message{};  // Null for a wait.
  };

  [[nodiscard]] bool is_at_stop() const { return !stops_.empty() && stops_.front().position == consumed_; }
  void prepare();
  void on_sync() override;

  Transport& transport_;
  storage::Store& store_;
  Pool& pool_;
  protocol::Buffer bytes_;
  std::uint64_t consumed_ = 0;
  std::vector<Stop> stops_;
  std::size_t body_bytes_ = 0;  // Of all the stops' messages.
  std::size_t body_sent_ = 0;   // Of the first stop's message.
};

}  // namespace leveret::mqtt
