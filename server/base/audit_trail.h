#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>

#include "protocol/field_writer.h"
#include "server/base/clock.h"
#include "server/base/log.h"

namespace leveret {

// The latest entries of the audit log, in memory. Sign-ins are kept apart, so that a flood of them hides no change.
class AuditTrail {
 public:
  struct Entry {
    std::uint64_t number;
    TimePoint time;
    std::string event;
    log::Actor actor;  // Its user is empty for what the broker did by itself.
    protocol::Table details;
  };

  static constexpr std::size_t most_of_a_kind = 1000;

  void add(TimePoint time, std::string_view event, const log::Actor* actor, protocol::TableView details);
  // Returns the latest entry whose number is below `number`, or null. The pointer lasts until the next add().
  [[nodiscard]] const Entry* before(std::uint64_t number) const;

 private:
  std::deque<Entry> changes_;
  std::deque<Entry> sign_ins_;
  std::uint64_t last_number_ = 0;
};

}  // namespace leveret
