#include "server/broker/exchange.h"
#include "server/broker/topology_events.h"
#include "server/http/api/handlers.h"
#include "server/http/api/peeking.h"
#include "server/http/exchange_kinds.h"
#include "server/paging/paged_backlog.h"
#include "server/queues/queue.h"

namespace leveret::http {

// Handlers for messages that wait for a time: a queue's retries, and an exchange's delayed messages.
namespace {

// The messages have any keys, so a user who may use only some is refused.
PagedBacklog& delayed_in_path(const Call& call, Right right) {
  Exchange& exchange = suitable_exchange(call, right, is_delaying);
  const HostAccess access = call.access();
  if (const TopicPermission* keys = access.topic_permission(exchange); keys != nullptr && !keys->allows_all(right))
    throw not_authorised(fmt::format("user '{}' may use only some keys of {}", call.user->name, exchange.subject()));
  return exchange.delayed_messages();
}

}  // namespace

Task peek_retries(Call& call) {
  return write_peeked(
      call, [queue = QueuePtr(&call.queue_for(Right::read))](PeekCursor& cursor, const Backlog::Viewer& view) {
        return queue->retries() == nullptr || queue->retries()->peek(cursor, view);
      });
}

Task purge_retries(Call& call) {
  const QueuePtr queue(&call.queue_for(Right::read));
  std::uint64_t deleted = 0;
  // The purge stops at the initial count, or consumers that go on failing could keep it going for ever.
  const std::uint64_t most = queue->retry_count();
  events::queue_action(*queue, "retries.purged", most);
  while (deleted < most && queue->retry_count() > 0) {
    const std::uint64_t before = queue->retries()->count();
    Slice slice = call.broker().scheduler().start_slice();
    const bool is_done = queue->retries()->purge(slice);
    deleted += before - queue->retries()->count();
    queue->note_room();
    if (!is_done) co_await call.pause();
  }
  call.reply(json::object({{"deleted", deleted}}));
}

Task peek_delayed(Call& call) {
  delayed_in_path(call, Right::read);
  return write_peeked(call, [&call](PeekCursor& cursor, const Backlog::Viewer& view) {
    return delayed_in_path(call, Right::read).peek(cursor, [&](PeekedMessage peeked) {
      peeked.due = std::exchange(peeked.deadline, never);
      return view(std::move(peeked));
    });
  });
}

// Purging needs write permission, since every subscriber has read permission and the messages are for all of them.
Task purge_delayed(Call& call) {
  const std::uint64_t mark = delayed_in_path(call, Right::write).start_purge();
  events::exchange_purged(call.exchange_for(Right::write), "#");
  std::uint64_t deleted = 0;
  for (bool is_done = false; !is_done;) {
    PagedBacklog& delayed = delayed_in_path(call, Right::write);
    const std::uint64_t before = delayed.count();
    Slice slice = call.broker().scheduler().start_slice();
    is_done = delayed.purge(mark, slice);
    deleted += before - delayed.count();
    if (!is_done) co_await call.pause();
  }
  call.reply(json::object({{"deleted", deleted}}));
}

}  // namespace leveret::http
