#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "server/base/intrusive.h"
#include "server/paging/paged_backlog.h"

namespace leveret {

struct Subscribed;
struct Available;
struct Congested;

class Queue;

// What an operator is shown of a consumer. The views last until the broker next changes.
struct ConsumerDetails {
  const Queue& queue;
  std::string_view tag;
  std::string_view user;
  std::string connection;
  std::string_view client_name;
  std::string_view peer_host;
  std::uint16_t peer_port;
  std::uint16_t channel;
  std::uint16_t prefetch_count;
  std::uint64_t unacknowledged;  // Known only for a consumer on a channel.
  Milliseconds timeout;
  protocol::TableView arguments;
};

class Consumer : public SetHook<Subscribed>, public SetHook<Available>, public SetHook<Congested> {
 public:
  Consumer(bool acknowledges, bool exclusive, std::int64_t priority, bool paused = false)
      : priority_(priority), acknowledges_(acknowledges), exclusive_(exclusive), paused_(paused) {}

  // If this is false, a delivery is settled as it is made and has no handle.
  [[nodiscard]] bool acknowledges() const { return acknowledges_; }
  [[nodiscard]] bool is_exclusive() const { return exclusive_; }
  [[nodiscard]] std::int64_t priority() const { return priority_; }
  // A paused consumer keeps its queue in use, but is sent nothing and is never the single active one.
  [[nodiscard]] bool is_paused() const { return paused_; }

  [[nodiscard]] virtual ConsumerDetails details() const = 0;

  // After returning false, the consumer is not asked again until it calls Queue::wake().
  [[nodiscard]] virtual bool has_room() = 0;
  // Like has_room(), for a message that cannot wait. It should return true even if the socket is a little behind.
  [[nodiscard]] virtual bool has_spare_room() = 0;
  // Whether the consumer could take a message if its socket were not behind.
  [[nodiscard]] virtual bool has_prefetch_room() const = 0;
  virtual void deliver(const MessagePtr& message, const DeliveryHandle& handle, bool redelivered) = 0;
  // For a consumer that has room and does not acknowledge. Returns false if it takes messages only one at a time.
  [[nodiscard]] virtual bool deliver_all(std::span<const MessagePtr> /*messages*/) { return false; }
  // The consumer has already been removed from the queue, and may destroy itself.
  virtual void on_queue_deleted() = 0;

 protected:
  ~Consumer() = default;

 private:
  std::int64_t priority_;
  bool acknowledges_;
  bool exclusive_;
  bool paused_;
};

// A queue's consumers, and whose turn it is. Among the consumers that have room, those of the highest priority take
// turns. A consumer without room adds no cost to a delivery.
class Consumers {
 public:
  // With `single_active`, only one consumer is served, until it leaves.
  explicit Consumers(bool single_active) : single_active_(single_active) {}

  [[nodiscard]] std::size_t count() const { return count_; }
  [[nodiscard]] bool admits(bool exclusive) const {
    return exclusive ? count_ == 0 && !single_active_ : count_ == 0 || !all_.begin()->is_exclusive();
  }
  [[nodiscard]] const auto& all() const { return all_; }
  [[nodiscard]] bool is_active(const Consumer& consumer) const {
    return single_active_ ? active_ == &consumer : !consumer.is_paused();
  }
  [[nodiscard]] bool are_paused() const { return paused_; }
  [[nodiscard]] bool is_served(const Consumer& consumer) const { return !paused_ && is_active(consumer); }
  [[nodiscard]] Consumer& any() { return *all_.begin(); }

  void add(Consumer& consumer) {
    all_.insert(all_.end(), consumer);
    ++count_;
    if (single_active_ && active_ == nullptr && !consumer.is_paused()) active_ = &consumer;
  }
  // If `consumer` was the single active consumer, returns its successor, which the caller must wake. Otherwise, or if
  // there is no successor, returns null.
  Consumer* remove(Consumer& consumer) {
    consumer.SetHook<Subscribed>::unlink();
    consumer.SetHook<Available>::unlink();
    consumer.SetHook<Congested>::unlink();
    --count_;
    if (active_ != &consumer) return nullptr;
    const auto successor = std::ranges::find(all_, false, &Consumer::is_paused);
    return active_ = successor != all_.end() ? &*successor : nullptr;
  }
  void set_paused(bool paused) {
    paused_ = paused;
    available_.clear();
    for (Consumer& consumer : all_) wake(consumer);
  }

  void wake(Consumer& consumer) {
    consumer.SetHook<Congested>::unlink();
    if (is_served(consumer) && !consumer.SetHook<Available>::is_linked()) available_.insert(available_.end(), consumer);
  }

  // Returns the next consumer that has room, and moves it behind the others of its priority. Returns null if none has.
  [[nodiscard]] Consumer* next() {
    while (!available_.empty()) {
      Consumer& consumer = *available_.begin();
      const bool has_room = consumer.has_room();
      if (has_room && count_ == 1) return &consumer;
      consumer.SetHook<Available>::unlink();
      if (has_room) return &*available_.insert(available_.end(), consumer);
      if (consumer.has_prefetch_room()) congested_.insert(congested_.end(), consumer);
    }
    return nullptr;
  }

  // Returns a congested consumer that has spare room, or null. Call it after next() has returned null.
  [[nodiscard]] Consumer* next_with_spare_room() {
    const auto found = std::ranges::find_if(congested_, &Consumer::has_spare_room);
    return found != congested_.end() ? &*found : nullptr;
  }

 private:
  struct Higher {
    bool operator()(const Consumer& left, const Consumer& right) const { return left.priority() > right.priority(); }
  };

  OrderedSet<Consumer, Subscribed, Higher> all_;
  OrderedSet<Consumer, Available, Higher> available_;
  OrderedSet<Consumer, Congested, Higher> congested_;  // Consumers skipped only because their sockets are behind.
  std::size_t count_ = 0;
  bool single_active_;
  bool paused_ = false;
  Consumer* active_ = nullptr;
};

}  // namespace leveret
