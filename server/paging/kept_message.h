#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "server/base/intrusive.h"
#include "server/base/prefetch.h"
#include "server/message/message.h"
#include "storage/journal.h"

namespace leveret {

// What is stored beside a kept message.
struct Stamp {
  std::uint64_t revision = 0;
  std::uint64_t rank = 0;  // The message's position, in a map that keeps ranks in order.
  TimePoint deadline = never;
  std::uint32_t attempts = 0;
  bool transient = false;  // If set, the message is dropped at a restart, even from a durable map.
};

// One key of a MessageMap. It stays at one address until the key is erased.
// Invariant: `message_` is set, or the record at `place_` contains the current message.
class KeptMessage final : public ListHook<KeptMessage> {
 public:
  KeptMessage(std::uint32_t index, std::string_view key) : key_(key), index_(index) {}

  [[nodiscard]] const std::string& key() const { return key_; }
  [[nodiscard]] std::uint32_t index() const { return index_; }
  [[nodiscard]] std::uint64_t revision() const { return revision_; }
  [[nodiscard]] TimePoint put_at() const { return put_at_; }
  [[nodiscard]] TimePoint deadline() const { return links_ ? links_->deadline : never; }
  [[nodiscard]] std::uint32_t body_bytes() const { return body_bytes_; }
  [[nodiscard]] Stamp stamp() const {
    return links_ ? Stamp{revision_, links_->rank, links_->deadline, links_->attempts, links_->transient}
                  : Stamp{revision_};
  }
  // Requires a map that keeps ranks in order.
  [[nodiscard]] bool is_set_aside() const { return !links_->SetHook<ByRank>::is_linked(); }
  // Returns the journal block that must be read to get the message, or zero if the message is resident or in a blob.
  [[nodiscard]] storage::Id cold_block() const { return message_ || blob_ != 0 ? 0 : place_.block_number(); }
  // Requires that the entry itself is in the processor's cache.
  void prefetch_parts() const {
    prefetch(message_.get(), likely_message_bytes);
    prefetch(key_.data(), 1);
    if (links_) prefetch(links_.get(), sizeof(Links) + cache_line_bytes - 1);
  }

 private:
  friend class MessageMap;
  friend class KeptOrders;
  struct ByKey;
  struct ByRank;
  struct ByDeadline;

  // These fields are allocated separately, so that a plain cache does not pay for them with every key.
  struct Links : SetHook<ByKey>, SetHook<ByRank>, SetHook<ByDeadline> {
    explicit Links(const KeptMessage& entry) : owner(entry) {}

    const KeptMessage& owner;
    std::uint64_t rank = 0;
    TimePoint deadline = never;
    std::uint32_t attempts = 0;
    bool transient = false;
  };

  // Any other value of `unwritten_at_` is the entry's position in MessageMap::unwritten_.
  static constexpr std::uint32_t written = -1U;
  static constexpr std::uint32_t only_in_memory = -2U;

  std::string key_;
  MessagePtr message_;
  storage::Journal::Place place_;
  storage::Id blob_ = 0;
  std::uint64_t revision_ = 0;
  TimePoint put_at_;
  std::unique_ptr<Links> links_;
  std::uint32_t index_;
  std::uint32_t body_bytes_ = 0;
  std::uint32_t unwritten_at_ = written;
};

}  // namespace leveret
