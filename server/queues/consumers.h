#pragma once

#include <algorithm>
#include <cstddef>

#include "server/broker/intrusive.h"
#include "server/queues/message_list.h"

namespace leveret {

struct Subscribed;
struct Available;

class Consumer : public ListHook<Subscribed>, public ListHook<Available> {
 public:
  Consumer(bool acknowledges, bool exclusive) : acknowledges_(acknowledges), exclusive_(exclusive) {}

  // If not, a delivery is settled as it is made and has no receipt.
  [[nodiscard]] bool acknowledges() const { return acknowledges_; }
  [[nodiscard]] bool is_exclusive() const { return exclusive_; }

  // After saying no, the consumer is not asked again until it calls Queue::wake().
  [[nodiscard]] virtual bool has_room() = 0;
  // The same for a message that cannot wait, for which a consumer should stretch if its socket is only a little behind.
  [[nodiscard]] virtual bool can_make_room() = 0;
  virtual void deliver(const MessagePtr& message, const Receipt& receipt, bool redelivered) = 0;
  // The consumer has already been removed from the queue, and may destroy itself.
  virtual void on_queue_deleted() = 0;

 protected:
  ~Consumer() = default;

 private:
  bool acknowledges_;
  bool exclusive_;
};

// A queue's consumers, and whose turn it is. Those without room cost nothing.
class Consumers {
 public:
  [[nodiscard]] std::size_t count() const { return count_; }
  [[nodiscard]] bool admits(bool exclusive) const { return count_ == 0 || !(exclusive || all_.front().is_exclusive()); }
  [[nodiscard]] Consumer& any() { return all_.front(); }

  void add(Consumer& consumer) {
    all_.push_back(consumer);
    ++count_;
  }
  void remove(Consumer& consumer) {
    consumer.ListHook<Subscribed>::unlink();
    consumer.ListHook<Available>::unlink();
    --count_;
  }
  void wake(Consumer& consumer) { enlist(available_, consumer); }

  // The next in turn that has room, which then goes to the back; or null.
  [[nodiscard]] Consumer* next() {
    while (!available_.empty()) {
      Consumer& consumer = take_first(available_);
      if (!consumer.has_room()) continue;
      available_.push_back(consumer);
      return &consumer;
    }
    return nullptr;
  }

  // For when next() has found none.
  [[nodiscard]] Consumer* last_resort() {
    const auto found = std::ranges::find_if(all_, &Consumer::can_make_room);
    return found != all_.end() ? &*found : nullptr;
  }

 private:
  List<Consumer, Subscribed> all_;
  List<Consumer, Available> available_;
  std::size_t count_ = 0;
};

}  // namespace leveret
