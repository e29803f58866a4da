#include "server/broker/exchange.h"
#include "server/http/api/handlers.h"
#include "server/queues/message_list.h"
#include "server/queues/queue.h"

namespace leveret::http {

// Messages that wait for a time: a queue's retries, and what a delaying exchange holds.
namespace {

MessageList& delayed_in_path(const Call& call) {
  Exchange& exchange = call.exchange_for(Right::read);
  if (!is_delaying(exchange)) throw bad_request("{} is not of type x-delayed-message", exchange.subject());
  return exchange.delayed_messages();
}

}  // namespace

TimePoint next_release(Exchange& exchange) {
  const MessageList& delayed = exchange.delayed_messages();
  return delayed.empty() ? never : delayed.next_deadline();
}

Task peek_retries(Call& call) {
  return write_glimpses(
      call, [queue = QueuePtr(&call.queue_for(Right::read))](std::uint64_t skipped, const Backlog::Viewer& view) {
        if (WaitingRetries* retries = queue->retries()) retries->peek(skipped, view);
      });
}

void purge_retries(Call& call) {
  WaitingRetries* retries = call.queue_for(Right::read).retries();
  call.reply(json::object({{"deleted", retries != nullptr ? retries->count() : 0}}));
  if (retries != nullptr) retries->purge();
}

Task peek_delayed(Call& call) {
  delayed_in_path(call);
  return write_glimpses(call, [&call](std::uint64_t skipped, const Backlog::Viewer& view) {
    delayed_in_path(call).peek(skipped, [&](Glimpse glimpse) {
      glimpse.due = std::exchange(glimpse.deadline, never);
      return view(std::move(glimpse));
    });
  });
}

void purge_delayed(Call& call) {
  MessageList& delayed = delayed_in_path(call);
  call.reply(json::object({{"deleted", delayed.count()}}));
  delayed.purge();
}

}  // namespace leveret::http
