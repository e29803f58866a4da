#include "common/base64.h"
#include "server/broker/published_properties.h"
#include "server/http/api/handlers.h"
#include "server/http/api/message_json.h"
#include "server/http/json_text.h"
#include "server/queues/delivery_count.h"

namespace leveret::http {
namespace {

constexpr std::size_t most_property_bytes = 128U << 10U;

MessagePtr message_in_body(Call& call) {
  JsonEntry fields = call.fields();
  const std::string encoding = fields.text("payload_encoding", "string");
  if (encoding != "string" && encoding != "base64") fields.fail("payload_encoding", "expected string or base64");
  const std::optional payload = encoding == "string" ? fields.text("payload") : from_base64(fields.text("payload"));
  if (!payload) fields.fail("payload", "not base64");
  if (const std::size_t limit = call.services().limits.max_message_bytes; payload->size() > limit) {
    throw bad_request("message size {} is larger than configured max size {}", payload->size(), limit);
  }
  const protocol::Buffer encoded = read_properties(fields.entry("properties"));
  if (encoded.size() > most_property_bytes) fields.fail("properties", "larger than the limit of 128 KiB");
  if (!MessageTraits::of(protocol::Properties::of(encoded.view())))
    fields.fail("properties.expiration", "expected a whole number of milliseconds");

  const std::string exchange = call.exchange_name();
  const std::string key = fields.name("routing_key");
  PublishedProperties properties;
  require(properties.read(encoded.view(), *call.user, nullptr));
  return Message::create(properties.envelope(exchange, key), properties.traits(), *payload);
}

// Messages that are taken for an answer. Unless they are settled, as when the client goes, they return to their queue.
class Loans {
 public:
  explicit Loans(Queue& queue) : queue_(&queue) {}
  Loans(const Loans&) = delete;
  Loans& operator=(const Loans&) = delete;
  ~Loans() { requeue(Requeue::failed); }

  [[nodiscard]] Queue& queue() const { return *queue_; }
  [[nodiscard]] std::size_t size() const { return receipts_.size(); }
  void add(const Receipt& receipt) { receipts_.push_back(receipt); }
  void settle(void (Queue::*how)(const Receipt&)) {
    for (const Receipt& receipt : std::exchange(receipts_, {})) (*queue_.*how)(receipt);
  }
  void requeue(Requeue cause) {
    for (const Receipt& receipt : std::exchange(receipts_, {})) queue_->requeue(receipt, cause);
  }

 private:
  QueuePtr queue_;
  std::vector<Receipt> receipts_;
};

json::object delivery_json(Queue& queue, const Delivery& delivery, const PayloadForm& form) {
  json::object object = message_json(*with_delivery_count(queue, delivery.message, delivery.receipt), form);
  object.insert({{"redelivered", delivery.redelivered}, {"message_count", queue.ready_count()}});
  return object;
}

json::object glimpse_json(const Glimpse& glimpse, const PayloadForm& form) {
  json::object object = message_json(*glimpse.message, form);
  object.insert(
      {{"id", id_text(glimpse.id)}, {"attempts", glimpse.attempts}, {"expires_at", to_json(glimpse.deadline)}});
  if (glimpse.due != never) object["due_at"] = to_json(glimpse.due);
  return object;
}

}  // namespace

Task publish_message(Call& call) {
  Exchange* exchange = nullptr;
  require(call.access().find_exchange_to_publish(call.exchange_name(), exchange));
  const MessagePtr message = message_in_body(call);
  co_await call.await_room();
  require(call.access().find_exchange_to_publish(call.exchange_name(), exchange));
  VirtualHost& host = exchange->host();
  const PublishResult result = host.router().publish(*exchange, message);
  host.traffic().add(Traffic::publish, call.now());
  if (result.invalid) require(host.router().error());
  if (result.refused) throw bad_request("the message was refused: a queue is full, or a condition did not hold");
  if (!result.is_taken()) host.traffic().add(Traffic::return_unroutable, call.now());
  call.reply(json::object({{"routed", result.routed}}));
}

Task get_messages(Call& call) {
  Loans loans(call.queue_for(Right::read));
  Queue& queue = loans.queue();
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
  while (loans.size() < count && !queue.is_deleted()) {
    if (queue.is_behind()) {
      co_await call.await_sync();
      continue;
    }
    const std::optional<Delivery> delivery = queue.get();
    if (!delivery) break;
    if (loans.size() > 0) call.write(",");
    loans.add(delivery->receipt);
    queue.statistics().traffic.add(Traffic::get, call.now());
    queue.host().traffic().add(Traffic::get, call.now());
    call.write_json(delivery_json(queue, *delivery, form));
    if (call.has_had_its_turn()) co_await call.pause();
  }
  call.write("]");
  if (mode == "ack_requeue_true") loans.requeue(Requeue::returned);
  if (!requeues) loans.settle(mode == "ack_requeue_false" ? &Queue::acknowledge : &Queue::reject);
}

Task peek_messages(Call& call) {
  return write_glimpses(
      call, [queue = QueuePtr(&call.queue_for(Right::read))](std::uint64_t skipped, const Backlog::Viewer& view) {
        queue->backlog().peek(skipped, view);
      });
}

Task write_glimpses(Call& call, std::function<void(std::uint64_t, const Backlog::Viewer&)> peek) {
  const std::uint64_t offset = call.target.number("offset", 0);
  const std::uint64_t count = call.target.number("count", 10);
  const PayloadForm form(call.target.query("encoding") == "base64",
                         call.target.number("truncate", PayloadForm().most_bytes));

  call.write("[");
  for (std::uint64_t shown = 0; shown < count;) {
    bool is_interrupted = false;
    peek(offset + shown, [&](const Glimpse& glimpse) {
      if (shown++ > 0) call.write(",");
      call.write_json(glimpse_json(glimpse, form));
      is_interrupted = call.has_had_its_turn();
      return shown < count && !is_interrupted;
    });
    if (!is_interrupted) break;
    co_await call.pause();
  }
  call.write("]");
}

}  // namespace leveret::http
