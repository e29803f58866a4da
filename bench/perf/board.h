#pragma once

#include <algorithm>
#include <deque>
#include <fmt/format.h>
#include <vector>

#include "bench/perf/loss.h"
#include "bench/perf/publisher.h"

namespace leveret::perf {

// What a last-value subscriber knows. It may miss updates, but no key may step back or repeat.
class Board {
 public:
  Board(const std::deque<Publisher>& publishers, std::size_t keys) : publishers_(publishers), values_(keys) {}

  [[nodiscard]] std::size_t size() const { return size_; }

  // Uses nothing of the publishers that changes, so they may be at work on another thread.
  void apply(const Stamp& stamp) {
    const std::size_t key = publishers_.at(stamp.publisher).key_of(stamp.sequence);
    Value& value = values_[key];
    if (value.publisher == stamp.publisher && stamp.sequence < value.published) {
      throw std::runtime_error(fmt::format("the last value of {} stepped back or came twice", routing_key(key)));
    }
    if (value.published == 0) ++size_;
    value = {stamp.publisher, stamp.sequence + 1};
  }

  // Once publishing has ended.
  void require_current() const {
    const std::set<std::size_t> keys = keys_used(publishers_);
    const auto lost = std::ranges::count_if(keys, [this](std::size_t key) {
      const Value& value = values_[key];
      return value.published == 0 || !publishers_[value.publisher].is_last_for_its_key(value.published - 1);
    });
    if (lost > 0) throw Loss("last values of a subscriber", static_cast<std::uint64_t>(lost), keys.size());
  }

 private:
  struct Value {
    std::size_t publisher = 0;
    std::uint64_t published = 0;  // One more than its sequence; zero for none.
  };

  const std::deque<Publisher>& publishers_;
  std::vector<Value> values_;
  std::size_t size_ = 0;
};

}  // namespace leveret::perf
