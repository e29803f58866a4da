#pragma once

#include <string_view>
#include <utility>

#include "server/base/limits.h"
#include "server/base/scheduler.h"
#include "server/paging/block_cache.h"
#include "server/paging/large_messages.h"
#include "server/paging/message_map.h"
#include "server/paging/pager.h"
#include "storage/store.h"

namespace leveret {

// What all of a broker's message lists, maps and logs share.
struct PagingContext {
  storage::Store& store;
  const Limits& limits;
  Scheduler& scheduler;
  LargeMessages large_messages{store};
  Pager pager{store, large_messages, limits};
  ValueBudget value_budget{};
  BlockCache block_cache{limits.log_cache_bytes};

  [[nodiscard]] bool is_large(const Message& message) const {
    return message.image_size() >= limits.large_message_bytes || message.shares_body();
  }

  // Returns the blob and the bytes that a record stores for the message. The caller owns one reference to the blob,
  // unless it is zero.
  [[nodiscard]] std::pair<storage::Id, std::string_view> stored_form(const Message& message) {
    if (!is_large(message)) return {0, message.image()};
    const LargeMessages::Stored stored = large_messages.store(message);
    return {stored.blob, stored.envelope};
  }

  // The same for a record that is one key's. A message with many CC and BCC keys goes into a blob too, so as not to be
  // stored under each.
  [[nodiscard]] std::pair<storage::Id, std::string_view> stored_form_under_key(const Message& message) {
    if (message.annotations().bytes().size() > 512) return {large_messages.store_whole(message), {}};
    return stored_form(message);
  }
};

}  // namespace leveret
