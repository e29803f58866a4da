#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <string>

#include "server/paging/message_map.h"
#include "server/paging/paged_backlog.h"

namespace leveret {

// A backlog that keeps only the newest message for each exchange and routing key. A replacement takes the rank, and so
// the place, of the message that was waiting.
//
// A message that is taken stays in the map, set aside, until it is settled or replaced; that is what a restart finds.
// The consumer's handle is for a transient copy, which can still be dead-lettered after a newer message has come.
class ConflatingList final : public Backlog, private Timer {
 public:
  ConflatingList(PagingContext& paging, Usage& usage, storage::Id queue_id, bool durable, ExpiryHandler on_expired);

  [[nodiscard]] TimePoint oldest_arrival() override;
  void push(const MessagePtr& message, bool durable, TimePoint deadline, Lane lane) override;
  [[nodiscard]] std::optional<std::uint64_t> would_replace(const Message& message) const override;
  [[nodiscard]] MessagePtr replaced_by(const Message& message) override;
  void note_bypass(const Message& message) override;
  [[nodiscard]] bool first_is_overdue() override;
  [[nodiscard]] Delivery take_first() override;
  bool peek(PeekCursor& cursor, const Viewer& view) override;
  [[nodiscard]] bool is_ready(const MessageId& id) override;
  [[nodiscard]] std::optional<PeekedMessage> find(const MessageId& id) override;
  void remove(const MessageId& id) override;
  [[nodiscard]] MessagePtr message(const DeliveryHandle& handle) override { return copies_.message(handle); }
  [[nodiscard]] bool is_superseded(const DeliveryHandle& handle) const override {
    return entry_delivered(handle) == nullptr;
  }
  void settle(const DeliveryHandle& handle) override;
  void requeue(const DeliveryHandle& handle) override;
  [[nodiscard]] std::uint64_t start_purge() override;
  [[nodiscard]] bool purge(std::uint64_t mark, Slice& slice) override;
  void erase_all() override;
  void recover() override;
  Page& restore(storage::Id page_id, const storage::PageState& state) override;

 private:
  struct Outstanding {
    std::string key;
    std::uint64_t revision;
  };

  // The returned view is valid until the next call.
  [[nodiscard]] std::string_view key_of(const Message& message) const;
  void put(std::string_view key, const MessagePtr& message, const Stamp& stamp);
  [[nodiscard]] PeekedMessage peek_at(const KeptMessage& entry) const;
  void uncount(const KeptMessage& entry);
  void erase(const KeptMessage& entry);
  // Both return the delivered message's entry, or null if a newer message has replaced it.
  [[nodiscard]] const KeptMessage* entry_delivered(const DeliveryHandle& handle) const;
  [[nodiscard]] const KeptMessage* end_delivery(const DeliveryHandle& handle);
  void arm_for(const KeptMessage* entry);
  void on_due(TimePoint) override;

  PagingContext& paging_;
  ExpiryHandler on_expired_;
  MessageMap newest_;
  Usage usage_of_copies_;  // Kept apart from the queue's, in which `newest_` already counts these messages.
  PagedBacklog copies_;
  boost::unordered_flat_map<std::pair<const Page*, Slot>, Outstanding> outstanding_;
  std::uint64_t barrier_rank_ = 0;
  mutable std::string key_;
};

}  // namespace leveret
