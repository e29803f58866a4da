#include "server/broker/annotations.h"
#include "server/http/api/handlers.h"
#include "server/http/api/message_json.h"

namespace leveret::http {
namespace {

constexpr std::size_t most_ids = 1000;
// Messages are chosen this many at a time, as a queue cannot change while it is being looked at.
constexpr std::size_t batch_size = 256;

// Where a message is to go, and the address that it will have there.
struct Way {
  std::string_view queue;
  std::string_view exchange;
  std::string_view routing_key;
};

std::optional<Way> way_back(const Message& message) {
  const auto deaths = protocol::Properties::of(message.properties()).headers()["x-death"].as_array();
  if (!deaths || deaths->empty()) return std::nullopt;
  const protocol::TableView last = (*deaths->begin()).as_table().value_or(protocol::TableView());
  const protocol::ArrayView keys = last["routing-keys"].as_array().value_or(protocol::ArrayView());
  const Way way{last["queue"].as_text().value_or(""), last["exchange"].as_text().value_or(message.exchange()),
                keys.empty() ? message.routing_key() : (*keys.begin()).as_text().value_or("")};
  const bool is_usable =
      !way.queue.empty() && std::max(way.exchange.size(), way.routing_key.size()) <= protocol::max_short_string;
  return is_usable ? std::optional(way) : std::nullopt;
}

// Each message leaves one queue and enters the other within one commit. One that cannot go stays where it is.
class Move {
 public:
  explicit Move(Call& call) : call_(call) {
    JsonEntry fields = call.fields();
    if (fields.flag("to_origin", false) == (fields.find("destination") != nullptr))
      throw bad_request("give either a destination, or to_origin");
    const Queue& source = call.queue_for(Right::read);
    require(call.access().authorize_exchange(Right::write, ""));
    if (fields.find("destination") != nullptr) {
      Queue* queue = nullptr;
      require(call.access().find_queue(destination_.emplace(fields.name("destination")), queue));
      if (queue == &source) throw bad_request("the destination is the same queue");
    }
    // Those that come later are left, or a message that comes straight back would keep the move going for ever.
    left_ = std::min(fields.count("count", source.ready_count()), source.ready_count());
    skipped_ = fields.count("offset", 0);
    if (fields.find("ids") == nullptr) return;
    std::vector<MessageId>& ids = ids_.emplace();
    for (const std::string& id : fields.words("ids")) ids.push_back(read_message_id(id));
    if (ids.size() > most_ids) throw bad_request("ids: more than the limit of {}", most_ids);
    std::ranges::reverse(ids);
    left_ = ids.size();
  }

  [[nodiscard]] bool is_done() const { return left_ == 0; }

  void take_step() {
    Queue& source = call_.queue_for(Right::read);
    if (ids_) {
      const std::optional<Glimpse> glimpse = source.backlog().find(ids_->back());
      glimpse ? move(source, *glimpse) : stay("it is no longer ready in the queue");
      ids_->pop_back();
      --left_;
      return;
    }
    std::vector<Glimpse> batch;
    source.backlog().peek(skipped_, [&](Glimpse glimpse) {
      batch.push_back(std::move(glimpse));
      return batch.size() < std::min<std::uint64_t>(batch_size, left_) && !call_.has_had_its_turn();
    });
    left_ = batch.empty() ? 0 : left_ - batch.size();
    for (const Glimpse& glimpse : batch) move(source, glimpse);
  }

  [[nodiscard]] json::object outcome() const {
    json::object object{{"moved", moved_}, {"not_moved", not_moved_}};
    if (not_moved_ > 0) object["reason"] = first_reason_;
    return object;
  }

 private:
  void move(Queue& source, const Glimpse& glimpse) {
    const Message& message = *glimpse.message;
    const std::optional<Way> way =
        destination_ ? Way{*destination_, message.exchange(), message.routing_key()} : way_back(message);
    if (!way) return stay("it has no x-death header that names a queue");
    Queue* queue = nullptr;
    if (const auto error = call_.access().find_queue(way->queue, queue)) return stay(error->cause());
    if (queue == &source) return stay("it died in this same queue");
    // Without annotations, so that the queues it has died in will take it again.
    const MessagePtr moved =
        Message::create({way->exchange, way->routing_key, message.properties(), {}}, message.traits(), message.body());
    if (queue->refuses(*moved)) return stay(fmt::format("queue '{}' is full", way->queue));
    if (queue->backlog().has_duplicate_of(*moved))
      return stay(fmt::format("queue '{}' has a duplicate of it", way->queue));
    source.backlog().remove(glimpse.id);
    call_.services().followups.catch_up(source);
    std::ignore = queue->enqueue(moved);
    ++moved_;
  }

  void stay(std::string_view reason) {
    if (not_moved_++ == 0) first_reason_ = reason;
    ++skipped_;
  }

  Call& call_;
  std::optional<std::string> destination_;
  std::optional<std::vector<MessageId>> ids_;  // The next is the last.
  std::uint64_t left_ = 0;
  std::uint64_t skipped_ = 0;
  std::uint64_t moved_ = 0;
  std::uint64_t not_moved_ = 0;
  std::string first_reason_;
};

}  // namespace

Task move_messages(Call& call) {
  Move move(call);
  while (!move.is_done()) {
    // Not for room, since a move adds nothing to the broker, and may be how an operator ends an alarm.
    if (call.services().gate.is_full()) co_await call.await_sync();
    move.take_step();
    if (call.has_had_its_turn()) co_await call.pause();
  }
  call.reply(move.outcome());
}

}  // namespace leveret::http
