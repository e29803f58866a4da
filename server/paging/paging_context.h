#pragma once

#include "server/base/limits.h"
#include "server/base/scheduler.h"
#include "server/paging/large_messages.h"
#include "server/paging/message_map.h"
#include "server/paging/pager.h"
#include "storage/store.h"

namespace leveret {

// What all of a broker's message lists and message maps share.
struct PagingContext {
  storage::Store& store;
  const Limits& limits;
  Scheduler& scheduler;
  LargeMessages large_messages{store};
  Pager pager{store, large_messages, limits};
  ValueBudget value_budget{};

  [[nodiscard]] bool is_large(const Message& message) const {
    return message.image_size() >= limits.large_message_bytes || message.shares_body();
  }
};

}  // namespace leveret
