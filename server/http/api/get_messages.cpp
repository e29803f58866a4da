#include <deque>

#include "server/broker/topology_events.h"
#include "server/broker/trace.h"
#include "server/http/api/handlers.h"
#include "server/http/api/message_json.h"
#include "server/queues/delivery_count.h"
#include "server/queues/suspension.h"

namespace leveret::http {
namespace {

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
            suspension.queue().route_dead_letters();
          }
          return handles.empty();
        },
        {.suspends_queues = true});
  }

  Scheduler& scheduler_;
  QueuePtr queue_;
  std::deque<DeliveryHandle> handles_;
};

}  // namespace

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
  if (!requeues && fetched.size() > 0 && !queue.is_deleted()) events::queue_action(queue, "taken", fetched.size());
  if (mode == "ack_requeue_true") fetched.requeue(Requeue::returned);
  if (mode == "ack_requeue_false") fetched.acknowledge();
  if (mode == "reject_requeue_false") fetched.reject();
}

}  // namespace leveret::http
