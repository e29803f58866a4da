// Discarding or hurrying the messages that an operator has picked from a peek.

#include "server/broker/topology_events.h"
#include "server/http/api/handlers.h"
#include "server/http/api/message_json.h"

namespace leveret::http {
namespace {

// `act` returns false if the message is no longer there. The answer has `action`, with the count of the others.
Task act_on_ids(Call& call, const char* action, bool (*act)(Queue&, const MessageId&)) {
  const QueuePtr queue(&call.queue_for(Right::read));
  require(queue->check_not_stream("removing messages"));
  if (call.fields().find("ids") == nullptr) throw bad_request("ids: missing");
  const std::vector<MessageId> ids = ids_in_body(call);
  std::uint64_t done = 0;
  for (const MessageId& id : ids) {
    if (call.is_turn_over()) co_await call.pause();
    if (queue->is_being_removed()) break;
    if (act(*queue, id)) ++done;
    queue->catch_up_soon();
  }
  if (done > 0 && !queue->is_deleted()) events::queue_action(*queue, action, done);
  call.reply(json::object({{action, done}, {"not_found", ids.size() - done}}));
}

}  // namespace

// A job that was picked while it waited may have become ready since.
Task discard_messages(Call& call) {
  return act_on_ids(call, "discarded", [](Queue& queue, const MessageId& id) {
    if (!queue.backlog().find(id)) return queue.retries() != nullptr && queue.retries()->discard(id);
    queue.backlog().remove(id);
    return true;
  });
}

Task retry_now(Call& call) {
  return act_on_ids(call, "retried", [](Queue& queue, const MessageId& id) {
    return queue.retries() != nullptr && queue.retries()->end_wait(id);
  });
}

}  // namespace leveret::http
