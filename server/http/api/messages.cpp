#include <deque>

#include "common/base64.h"
#include "server/broker/topology_events.h"
#include "server/broker/trace.h"
#include "server/clients/published_properties.h"
#include "server/clients/publisher.h"
#include "server/http/api/handlers.h"
#include "server/http/api/message_json.h"
#include "server/http/json_text.h"
#include "server/queues/delivery_count.h"
#include "server/queues/suspension.h"

namespace leveret::http {
namespace {

constexpr std::size_t most_property_bytes = 128U << 10U;

// Requests from this size are decoded on the helper thread.
constexpr std::size_t large_request_bytes = 256U << 10U;

// Does not touch the broker's changing state, so it may run on the helper thread.
std::string payload_in_body(Call& call) {
  JsonEntry fields = call.fields();
  const std::string encoding = fields.text("payload_encoding", "string");
  if (encoding != "string" && encoding != "base64") fields.fail("payload_encoding", "expected string or base64");
  std::optional payload = encoding == "string" ? fields.text("payload") : from_base64(fields.text("payload"));
  if (!payload) fields.fail("payload", "not base64");
  if (const std::size_t limit = call.broker().limits().max_message_bytes; payload->size() > limit) {
    throw bad_request("message size {} is larger than configured max size {}", payload->size(), limit);
  }
  call.document().erase("payload");
  std::string().swap(call.body);
  return std::move(*payload);
}

// Messages taken from a queue for a response. Any that are left unsettled, as when the client hangs up, are requeued.
class FetchedMessages {
 public:
  explicit FetchedMessages(Queue& queue) : scheduler_(queue.host().paging().scheduler), queue_(&queue) {}
  FetchedMessages(const FetchedMessages&) = delete;
  FetchedMessages& operator=(const FetchedMessages&) = delete;
  ~FetchedMessages() {
    const Operation operation(scheduler_);
    requeue(Requeue::failed);
  }

  [[nodiscard]] Queue& queue() const { return *queue_; }
  [[nodiscard]] std::size_t size() const { return handles_.size(); }
  void add(const DeliveryHandle& handle) { handles_.push_back(handle); }
  void acknowledge() {
    settle_each([](Queue& queue, const DeliveryHandle& handle) { queue.acknowledge(handle); });
  }
  void reject() {
    settle_each([](Queue& queue, const DeliveryHandle& handle) { queue.reject(handle); });
  }
  void requeue(Requeue cause) {
    settle_each([cause](Queue& queue, const DeliveryHandle& handle) { queue.requeue(handle, cause); });
  }

 private:
  void settle_each(auto settle_one) {
    if (handles_.empty()) return;
    scheduler_.jobs().run(
        [settle_one, suspension = Suspension(*queue_), handles = std::exchange(handles_, {})](Slice& slice) mutable {
          for (; !handles.empty() && slice.take_step(); handles.pop_front()) {
            settle_one(suspension.queue(), handles.front());
            suspension.queue().host().route_dead_letters();
          }
          return handles.empty();
        },
        {.suspends_queues = true});
  }

  Scheduler& scheduler_;
  QueuePtr queue_;
  std::deque<DeliveryHandle> handles_;
};

// Says whether some exchange kept the message and, if the one that it was published to is a cache, what its key has
// now.
void add_keeping(json::object& answer, Exchange& exchange, const Message& message, PublishResult result) {
  const bool is_kept = result.kept && !exchange.type().only_routes(message);
  answer["kept"] = is_kept;
  if (!is_kept || !is_cache(exchange)) return;
  const KeptMessage* entry = exchange.kept_messages().find(message.routing_key());
  answer["revision"] = entry != nullptr ? entry->revision() : 0;
}

}  // namespace

protocol::Buffer properties_in_body(Call& call) {
  JsonEntry fields = call.fields();
  const bool is_raw = fields.find("raw_properties") != nullptr;
  protocol::Buffer encoded = is_raw ? read_raw_properties(fields) : read_properties(fields.entry("properties"));
  if (encoded.size() > most_property_bytes) fields.fail("properties", "larger than the limit of 128 KiB");
  if (!MessageTraits::of(protocol::Properties::of(encoded.view())))
    fields.fail("properties.expiration", "expected a whole number of milliseconds");
  return encoded;
}

boost::asio::awaitable<MessagePtr> message_in_body(Call& call, std::optional<std::string> routing_key) {
  const bool is_large = call.body.size() >= large_request_bytes;
  std::string payload;
  protocol::Buffer encoded;
  const std::function<void()> decode = [&] {
    payload = payload_in_body(call);
    encoded = properties_in_body(call);
  };
  co_await call.run_on_helper_if(is_large, decode);

  const std::string exchange = call.exchange_name();
  const std::string key = routing_key ? *routing_key : call.fields().name("routing_key");
  PublishedProperties properties;
  require(properties.read(encoded.view(), call.access(), nullptr));
  MessagePtr message;
  const std::function<void()> build = [&] {
    message = Message::create(properties.envelope(exchange, key), properties.traits(), std::exchange(payload, {}));
  };
  co_await call.run_on_helper_if(is_large, build);
  co_return message;
}

PublishResult publish_in_path(Call& call, const MessagePtr& message) {
  Exchange* exchange = nullptr;
  const HostAccess access = call.access();
  require(access.find_exchange_to_publish(call.exchange_name(), exchange));
  VirtualHost& host = exchange->host();
  const std::uint64_t updates_before = exchange->type().update_counts().applied;
  const PublishResult result = publish_to(*exchange, message, {&access, &call.peer});
  if (exchange->type().update_counts().applied != updates_before) {
    for (const std::string_view key : annotation::all_keys(*message))
      events::value_changed(*exchange, key, exchange->type().only_removes(*message) ? "deleted" : "set");
  }
  host.traffic().add(Traffic::publish, call.now());
  if (result.invalid) require(host.router().error());
  if (!result.is_taken() && !result.refused) host.traffic().add(Traffic::return_unroutable, call.now());
  return result;
}

Task publish_message(Call& call) {
  Exchange* exchange = nullptr;
  require(call.access().find_exchange_to_publish(call.exchange_name(), exchange));
  const MessagePtr message = co_await message_in_body(call, std::nullopt);
  co_await call.await_room();
  // RabbitMQ refuses a key with this status.
  if (const auto error =
          call.access().authorize_writes(call.exchange_for(Right::write), annotation::all_keys(*message)))
    throw bad_request("{}", error->text);
  Exchange& first = call.exchange_for(Right::write);
  const std::uint64_t delayed_before = is_delaying(first) ? first.delayed_messages().count() : 0;
  const PublishResult result = publish_in_path(call, message);
  if (result.refused) throw bad_request("the message was refused: a queue is full, or a condition did not hold");
  const bool routed = result.routed;
  json::object answer{{"routed", routed}};
  if (call.wants_details()) add_keeping(answer, first, *message, result);
  if (call.wants_details() && is_delaying(first)) answer["delayed"] = first.delayed_messages().count() > delayed_before;
  call.reply(answer);
}

Task get_messages(Call& call) {
  FetchedMessages fetched(call.queue_for(Right::read));
  Queue& queue = fetched.queue();
  require(queue.check_not_stream("basic.get"));
  JsonEntry fields = call.fields();
  const std::string mode = fields.text("ackmode");
  const bool requeues = mode == "ack_requeue_true" || mode == "reject_requeue_true";
  if (!requeues && mode != "ack_requeue_false" && mode != "reject_requeue_false") {
    fields.fail("ackmode", "expected ack_requeue_true, ack_requeue_false, reject_requeue_true or reject_requeue_false");
  }
  const std::uint64_t count = fields.count("count", 1);
  const PayloadForm form(fields.text("encoding", "auto") == "base64",
                         fields.count("truncate", PayloadForm().most_bytes));

  call.response.result(Status::ok);
  call.write("[");
  while (fetched.size() < count && !queue.is_deleted()) {
    if (queue.must_catch_up()) {
      co_await call.await_sync();
      continue;
    }
    const std::optional<Delivery> delivery = queue.get();
    if (!delivery) break;
    if (fetched.size() > 0) call.write(",");
    fetched.add(delivery->handle);
    queue.statistics().traffic.add(Traffic::get, call.now());
    host_of(queue).traffic().add(Traffic::get, call.now());
    if (queue.host().is_tracing())
      trace::deliver(queue, {call.peer.name(), 0, call.user->name}, *delivery->message, delivery->redelivered);
    json::object more{{"redelivered", delivery->redelivered}, {"message_count", queue.ready_count()}};
    co_await write_item(call, with_delivery_count(queue, delivery->message, delivery->handle), form, std::move(more));
    if (call.is_turn_over()) co_await call.pause();
  }
  call.write("]");
  if (!requeues && fetched.size() > 0 && !queue.is_deleted()) events::queue_handled(queue, "taken", fetched.size());
  if (mode == "ack_requeue_true") fetched.requeue(Requeue::returned);
  if (mode == "ack_requeue_false") fetched.acknowledge();
  if (mode == "reject_requeue_false") fetched.reject();
}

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
    is_at_end = peek(cursor, gather(call, batch, count - seen));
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

Backlog::Viewer gather(const Call& call, std::vector<PeekedMessage>& batch, std::uint64_t most) {
  constexpr std::uint64_t most_messages = 256;
  constexpr std::size_t most_bytes = 256U << 10U;
  return [&call, &batch, most = std::min(most, most_messages), bytes = std::size_t{0}](PeekedMessage peeked) mutable {
    bytes += peeked.message->image_size();
    batch.push_back(std::move(peeked));
    return batch.size() < most && bytes < most_bytes && !call.is_turn_over();
  };
}

}  // namespace leveret::http
