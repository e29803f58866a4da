#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "server/mqtt/codec/wire.h"
#include "server/queues/queue.h"
#include "storage/coding.h"

namespace leveret::mqtt {

// A session's deliveries that its client has yet to complete, by packet identifier. Their messages stay in their
// queues, unacknowledged, even while the client is away.
//
// A restart puts those messages back in line. So a QoS 2 delivery is stored as its message's place in its queue, and
// gets its identifier again when that message comes round.
class InFlight {
 public:
  enum class Stage : std::uint8_t {
    published,  // It awaits PUBACK or PUBREC.
    released,   // Its message is settled, and it awaits PUBCOMP.
    requeued,   // It only keeps its identifier from being used for another message.
  };

  struct Entry {
    Stage stage = Stage::published;
    std::uint8_t qos = 2;
    bool retain = false;
    bool is_sent = false;  // Whether it has been sent over the present connection.
    std::uint64_t order = 0;
    QueuePtr queue{};  // Null unless the stage is `published`.
    DeliveryHandle handle{};
  };

  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] Entry* find(PacketId id) {
    const auto found = entries_.find(id);
    return found != entries_.end() ? &found->second : nullptr;
  }

  // Returns the identifier that the message had before a restart, or zero.
  [[nodiscard]] PacketId earlier_id(const DeliveryHandle& handle) const {
    return requeued_.empty() ? PacketId{0} : find_requeued(handle);
  }
  // Returns the delivery's identifier. Requires that one is free.
  PacketId add(Entry entry);
  // Both acknowledge the entry's message, if it has one.
  void release(Entry& entry);
  void erase(PacketId id);

  // Returns the deliveries to send again, in order, to a client that has come back. It first releases the requeued ones
  // whose messages are in none of the session's queues any more.
  [[nodiscard]] std::vector<PacketId> resume(const std::vector<Queue*>& queues);
  // Gives the QoS 1 messages of queues other than `own` back to those queues.
  void return_shared(const Queue* own);
  // Gives every message back, because the broker is stopping. What encode() writes stays the same.
  void interrupt();
  // Acknowledges every message, and forgets everything.
  void clear();

  void encode(std::string& out) const;
  void decode(storage::Decoder& in);

 private:
  struct Requeued {
    PacketId id;
    Lane lane;
  };

  [[nodiscard]] PacketId find_requeued(const DeliveryHandle& handle) const;

  boost::unordered_flat_map<PacketId, Entry> entries_;
  std::map<std::pair<storage::Id, Slot>, Requeued> requeued_;  // By page and slot.
  std::uint64_t last_order_ = 0;
  PacketId last_id_ = 0;
};

}  // namespace leveret::mqtt
