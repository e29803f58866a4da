#include "server/http/api/peeking.h"

#include "server/http/api/handlers.h"
#include "server/http/api/message_json.h"

namespace leveret::http {

Task peek_messages(Call& call) {
  return write_peeked(
      call, [queue = QueuePtr(&call.queue_for(Right::read))](PeekCursor& cursor, const Backlog::Viewer& view) {
        return queue->stream() != nullptr ? queue->stream()->peek(cursor, view) : queue->backlog().peek(cursor, view);
      });
}

Task write_peeked(Call& call, std::function<bool(PeekCursor&, const Backlog::Viewer&)> peek) {
  PeekCursor cursor{call.target.number("offset", 0)};
  const std::uint64_t count = call.target.number("count", 10);
  const PayloadForm form = payload_form_in_query(call);
  const std::optional<std::string> only_id = call.target.query("id");
  call.write("[");
  bool is_at_end = false;
  bool has_item = false;
  for (std::uint64_t seen = 0; seen < count && !is_at_end && !(only_id && has_item);) {
    std::vector<PeekedMessage> batch;
    is_at_end = peek(cursor, batch_collector(call, batch, count - seen));
    seen += batch.size();
    for (const PeekedMessage& peeked : batch) {
      if (only_id && id_text(peeked.id) != *only_id) continue;
      if (std::exchange(has_item, true)) call.write(",");
      co_await write_item(call, peeked.message, form, peeked_json(call, peeked));
    }
    if (call.is_turn_over()) co_await call.pause();
  }
  call.write("]");
}

Backlog::Viewer batch_collector(const Call& call, std::vector<PeekedMessage>& batch, std::uint64_t most) {
  constexpr std::uint64_t most_messages = 256;
  constexpr std::size_t most_bytes = 256U << 10U;
  return [&call, &batch, most = std::min(most, most_messages), bytes = std::size_t{0}](PeekedMessage peeked) mutable {
    bytes += peeked.message->image_size();
    batch.push_back(std::move(peeked));
    return batch.size() < most && bytes < most_bytes && !call.is_turn_over();
  };
}

}  // namespace leveret::http
