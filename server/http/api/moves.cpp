#include "server/broker/topology_events.h"
#include "server/http/api/handlers.h"
#include "server/http/api/job_failure.h"
#include "server/http/api/message_json.h"
#include "server/http/api/peeking.h"
#include "server/message/annotations.h"

namespace leveret::http {
namespace {

constexpr std::size_t most_reasons = 20;

// The copy keeps only the annotations that conflation and replies use, so that the queues it has died in will take it
// again.
MessagePtr readdressed(const Message& message, const Address& address) {
  const auto annotations = protocol::Table::build([&](protocol::FieldWriter& out) {
    for (const protocol::Field& field : message.annotations()) {
      if (field.name == annotation::cached_as || field.name == annotation::marker ||
          field.name == annotation::unanswerable)
        out.copy(field);
    }
  });
  return Message::with_body_of(
      message, {address.exchange, address.routing_key, message.properties(), annotations.view()}, message.traits());
}

// Each message leaves one queue and enters the other within one commit. A message that cannot move stays where it is.
class Move {
 public:
  explicit Move(Call& call) : call_(call), source_(&call.queue_for(Right::read)) {
    JsonEntry fields = call.fields();
    if (fields.flag("to_origin", false) == (fields.find("destination") != nullptr))
      throw bad_request("give either a destination, or to_origin");
    const Queue& source = *source_;
    require(source.check_not_stream("moving messages"));
    require(call.access().authorize_exchange(Right::write, ""));
    if (fields.find("destination") != nullptr) {
      Queue* queue = nullptr;
      require(call.access().find_queue(destination_.emplace(fields.name("destination")), queue));
      if (queue == &source) throw bad_request("the destination is the same queue");
    }
    // Messages that arrive later are not moved, or one that comes straight back would keep the move going for ever.
    cursor_.to_skip = std::min(fields.count("offset", 0), source.ready_count());
    left_ = std::min(fields.count("count", source.ready_count()), source.ready_count() - cursor_.to_skip);
    if (fields.find("ids") == nullptr) return;
    std::vector<MessageId>& ids = ids_.emplace(ids_in_body(call));
    std::ranges::reverse(ids);
    left_ = ids.size();
  }

  [[nodiscard]] bool is_done() const { return left_ == 0; }

  void take_step() {
    if (const auto cause = obstacle()) return count_not_moved(*cause, std::exchange(left_, 0));
    Queue& source = *source_;
    if (ids_) {
      auto& ids = *ids_;
      const std::optional<PeekedMessage> peeked = source.backlog().find(ids.back());
      if (peeked) {
        move(source, *peeked);
      } else {
        count_not_moved("it is no longer ready in the queue");
      }
      ids.pop_back();
      --left_;
      return;
    }
    std::vector<PeekedMessage> batch;
    const bool is_at_end = source.backlog().peek(cursor_, batch_collector(call_, batch, left_));
    left_ = is_at_end ? 0 : left_ - batch.size();
    for (const PeekedMessage& peeked : batch) move(source, peeked);
  }

  // A deleted queue's virtual host may have gone too.
  void announce() const {
    if (moved_ > 0 && !source_->is_deleted()) events::queue_action(*source_, "moved", moved_);
  }

  [[nodiscard]] json::object outcome() const {
    json::object object{{"moved", moved_}, {"not_moved", not_moved_}};
    if (not_moved_ > 0) object["reason"] = first_reason_;
    if (call_.wants_details()) object["reasons"] = reasons_;
    return object;
  }

 private:
  // Returns why the move must end after a pause, or nullopt. Throwing would hide how many messages have been moved.
  [[nodiscard]] std::optional<std::string> obstacle() const {
    if (source_->is_being_removed()) return "the queue was deleted";
    if (call_.has_caller_left()) return "the caller has gone";
    try {
      require(call_.access().authorize_queue(Right::read, source_->name()));
      require(call_.access().authorize_exchange(Right::write, ""));
    } catch (const Failure& failure) {
      return failure.what();
    }
    return std::nullopt;
  }

  void move(Queue& source, const PeekedMessage& peeked) {
    const Message& message = *peeked.message;
    const std::optional<Address> address = destination_
                                               ? Address{*destination_, message.exchange(), message.routing_key()}
                                               : address_at_origin(message, source);
    if (!address) return count_not_moved("it has no x-death header that names a queue");
    Queue* queue = nullptr;
    if (const auto error = call_.access().find_queue(address->queue, queue)) return count_not_moved(error->cause());
    if (queue == &source) return count_not_moved("it died in this same queue");
    const MessagePtr moved = readdressed(message, *address);
    if (const auto why = queue->would_lose(*moved))
      return count_not_moved(fmt::format("queue '{}' {}", address->queue, *why));
    source.backlog().remove(peeked.id);
    source.catch_up_soon();
    std::ignore = queue->enqueue(moved);
    ++moved_;
  }

  void count_not_moved(std::string_view reason, std::uint64_t count = 1) {
    if (not_moved_ == 0) first_reason_ = reason;
    not_moved_ += count;
    if (reasons_.size() < most_reasons || reasons_.contains(reason))
      reasons_.emplace(reason, std::uint64_t{0}).first->value().get_uint64() += count;
  }

  Call& call_;
  QueuePtr source_;
  std::optional<std::string> destination_;
  std::optional<std::vector<MessageId>> ids_;  // In reverse order: the next id is at the back.
  std::uint64_t left_ = 0;
  PeekCursor cursor_;
  std::uint64_t moved_ = 0;
  std::uint64_t not_moved_ = 0;
  std::string first_reason_;
  json::object reasons_;  // How many messages stayed for each.
};

}  // namespace

Task move_messages(Call& call) {
  Move move(call);
  while (!move.is_done()) {
    // A move does not call await_room(), since it adds nothing to the broker and may be how an operator ends an alarm.
    if (call.broker().gate().is_full()) co_await call.await_sync();
    Operation step(call.broker().scheduler());
    move.take_step();
    step.end();
    if (call.is_turn_over()) co_await call.pause();
  }
  move.announce();
  call.reply(move.outcome());
}

}  // namespace leveret::http
