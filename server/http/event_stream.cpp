#include "server/http/event_stream.h"

#include <boost/json/object.hpp>

#include "server/base/operation.h"
#include "server/base/random.h"
#include "server/base/table_json.h"
#include "server/clients/client_consumer.h"
#include "server/clients/client_events.h"
#include "server/clients/sign_in.h"
#include "server/exchanges/last_value/headers.h"
#include "server/exchanges/last_value/messages.h"
#include "server/exchanges/last_value/snapshot.h"
#include "server/http/api/message_json.h"
#include "server/http/guard.h"
#include "server/message/annotations.h"

namespace leveret::http {
namespace {

using protocol::ReplyCode;

// Events are conflated only while they wait in the queue, so little is taken from it at a time.
constexpr std::size_t congested_bytes = 32U << 10U;
constexpr std::size_t smallest_shared_payload = 4096;
// A payload is encoded in one step, on the broker's thread.
constexpr std::size_t largest_payload = 1U << 20U;
constexpr std::chrono::seconds comment_interval{15};
constexpr std::chrono::seconds lag_interval{1};
constexpr std::chrono::seconds longest_stall{60};
constexpr std::uint64_t most_extra_events = 20'000;
constexpr std::chrono::seconds stream_closing_time{5};

enum class EventKind : std::uint8_t { value, deletion, snapshot_end, reset };
constexpr std::array<std::string_view, 4> event_names{"value", "delete", "snapshot-end", "reset"};

EventKind kind_of(const Message& message, protocol::TableView headers) {
  if (annotation::has(message, annotation::barrier)) return EventKind::reset;
  if (annotation::has(message, annotation::marker)) return EventKind::snapshot_end;
  return headers[last_value::operation_header].as_text() == "delete" ? EventKind::deletion : EventKind::value;
}

// Returns the event's data, and the empty line that ends it.
std::string data_of(const Message& message, EventKind kind, std::uint64_t revision, const EventForm& form) {
  using protocol::Property;
  const auto properties = protocol::Properties::of(message.properties());
  boost::json::object data{
      {"key", annotation::conflation_key(message).second}, {"payload", nullptr}, {"revision", revision}};
  if (const auto reason = properties.headers()[last_value::reason_header].as_text()) data["reason"] = *reason;
  if (kind == EventKind::value) {
    const std::uint64_t sent_bytes = std::min<std::uint64_t>(message.body_size(), form.most_payload_bytes);
    const bool is_cut = sent_bytes < message.body_size();
    if (is_cut || sent_bytes > largest_payload) data["payload_bytes"] = message.body_size();
    if (sent_bytes <= largest_payload) add_payload(data, message.body_start(sent_bytes), false, is_cut);
    if (properties.has(Property::content_type)) data["content_type"] = properties[Property::content_type];
  }
  return to_text(data, form.invalid_bytes) + "\n\n";
}

}  // namespace

protocol::MaybeError authorize_feed(const HostAccess& access, const std::string& cache_name,
                                    std::span<const std::string> patterns) {
  Exchange* cache = nullptr;
  if (auto error = access.authorize_exchange(Right::read, cache_name)) return error;
  if (auto error = access.find_exchange(cache_name, cache)) return error;
  if (!cache->keeps_values()) return refuse(ReplyCode::precondition_failed, "{} keeps no values", cache->subject());
  for (const std::string& pattern : patterns) {
    if (pattern.size() > protocol::max_short_string)
      return refuse(ReplyCode::precondition_failed, "the pattern is longer than the limit of 255 bytes");
    if (last_value::has_wildcard(pattern) && !cache->type().matches_patterns()) {
      return refuse(ReplyCode::precondition_failed,
                    "{} matches keys exactly, so the pattern must be one key; for wildcards, declare it with "
                    "x-lvc-match=topic",
                    cache->subject());
    }
    if (auto error = access.authorize_key(Right::read, *cache, pattern)) return error;
  }
  return std::nullopt;
}

// The counter is a base, so that it is made before the consumer that refers to it.
class EventStream::Reader final : private TrafficCounter, public ClientConsumer {
 public:
  Reader(EventStream& stream, Queue& queue)
      : TrafficCounter(host_of(queue), "sse"),
        ClientConsumer(stream.client_, *this, queue, stream.request_.patterns.front(),
                       {.acknowledges = false, .exclusive = true}),
        stream_(stream) {}

 private:
  bool has_room() override {
    if (stream_.rest_.due() != never) return false;
    if (stream_.output_.size() < congested_bytes && !stream_.shared_) return true;
    stream_.arm_timer(lag_interval);
    return false;
  }
  bool has_spare_room() override { return has_room(); }
  [[nodiscard]] bool has_prefetch_room() const override { return true; }
  void deliver(const MessagePtr& message, const DeliveryHandle&, bool) override {
    const bool is_last = queue().ready_count() == 0;
    if (stream_.write_event(message, is_last)) count_delivery(*message, false);
    const bool is_up_to_date = is_last && stream_.snapshots_ended_ >= stream_.request_.patterns.size();
    if (is_up_to_date && stream_.request_.interval > Milliseconds::zero())
      stream_.broker().scheduler().timers().arm(stream_.rest_, stream_.broker().now() + stream_.request_.interval);
  }
  void on_queue_deleted() override { stream_.end_soon("its queue was deleted"); }

  EventStream& stream_;
};

EventStream::EventStream(Node& node, Peer peer, Request request)
    : ServedConnection(*node.broker, node.connections),
      node_(node),
      client_(*node.broker, std::move(peer)),
      request_(std::move(request)) {
  client_.user = request_.user;
  client_.actor = {request_.user->name, client_.peer.address};
  client_.mechanism = request_.mechanism;
}

EventStream::~EventStream() {
  const Operation operation(broker().scheduler());
  shut_down({});
}

// The queue is internal, so the user needs no right to it, and no policy may make it drop a value.
protocol::MaybeError EventStream::open() {
  const EventSink::ActorScope acting(broker().events(), client_.actor);
  if (auto error = open_virtual_host(client_, request_.host)) return error;
  QueueDefinition definition{
      .name = generate_name("amq.events-"),
      .arguments = protocol::Table::build([](protocol::FieldWriter& out) { out.name("x-conflate").boolean(true); }),
      .exclusive = true,
      .ignores_policies = true,
      .paces_snapshots = true};
  Queue* queue = nullptr;
  if (auto error = client_.access->add_queue(std::move(definition), queue)) return error;
  reader_ = std::make_unique<Reader>(*this, *queue);
  join_registry();
  return std::nullopt;
}

void EventStream::start(Transport& transport, std::string_view header) {
  const EventSink::ActorScope acting(broker().events(), client_.actor);
  transport_ = &transport;
  write(fmt::format("{}{}\n", header, event_stream_start));
  reader_->queue().add_consumer(*reader_);
  events::consumer_created(*reader_);
  client_.user->watchers.push_back(*this);
  for (const std::string& pattern : request_.patterns)
    bind(*client_.access->host().find_exchange(request_.cache), reader_->queue(), pattern);
  arm_timer(comment_interval);
}

// A cache without revisions cannot resume, so the stream resets the reader itself.
void EventStream::bind(Exchange& cache, Queue& queue, const std::string& pattern) {
  const auto arguments_since = [](std::optional<std::uint64_t> since) {
    return protocol::Table::build([&](protocol::FieldWriter& out) {
      out.name("x-lvc-end-marker").boolean(true).name("x-lvc-values-only").boolean(true);
      if (since) out.name("x-lvc-since").integer(static_cast<std::int64_t>(*since));
    });
  };
  protocol::Table arguments = arguments_since(request_.since);
  event_id_ = request_.since.value_or(0);
  if (cache.type().check_client_binding(pattern, arguments.view())) {
    arguments = arguments_since(std::nullopt);
    write_event(last_value::reset_marker(cache.name(), pattern), false);
  }
  VirtualHost::bind(cache, queue, pattern, arguments.view());
}

void EventStream::write(std::string_view text) {
  if (output_.empty()) sent_at_ = broker().now();
  output_.append(text);
  transport_->wake();
}

// Conflation takes changes out of the order of their revisions. So the id moves on only at the snapshot's end, and
// whenever the queue is empty, since then nothing older is still to come.
bool EventStream::write_event(const MessagePtr& message, bool is_last_in_queue) {
  Exchange* cache = client_.access->host().find_exchange(request_.cache);
  const auto [source, key] = annotation::conflation_key(*message);
  if (cache == nullptr || source != request_.cache || !end_reason_.empty() || broker().now() >= request_.expires_at)
    return false;
  const protocol::TableView headers = protocol::Properties::of(message->properties()).headers();
  const EventKind kind = kind_of(*message, headers);
  auto revision = static_cast<std::uint64_t>(headers[last_value::revision_header].as_integer().value_or(0));
  // The keys of one update come as replays that share its revision, and more of them may follow.
  const bool shares_revision = has_snapshot_ended_ && revision > 0 && headers.find(last_value::replay_header);
  newest_revision_ =
      kind == EventKind::reset ? 0 : std::max(newest_revision_, shares_revision ? revision - 1 : revision);
  if (kind == EventKind::reset || kind == EventKind::snapshot_end) {
    event_id_ = revision;
    has_snapshot_ended_ = kind == EventKind::snapshot_end;
  }
  if (kind == EventKind::snapshot_end) ++snapshots_ended_;
  if (has_snapshot_ended_ && is_last_in_queue) event_id_ = newest_revision_;
  // A conflating queue has only a key's newest value, so that is the one that the cache has.
  if (const KeptMessage* kept = kind == EventKind::value && revision == 0 ? cache->kept_messages().find(key) : nullptr)
    revision = kept->revision();

  write(fmt::format("event: {}\nid: {}\ndata: ", event_names.at(static_cast<std::size_t>(kind)),
                    request_.patterns.size() == 1 ? event_id_ : 0));
  const EventForm& form = request_.form;
  if (std::min<std::uint64_t>(message->body_size(), form.most_payload_bytes) < smallest_shared_payload) {
    write(data_of(*message, kind, revision, form));
  } else {
    shared_ = node_.last_shared_event.lock();
    if (!shared_ || shared_->message != message || shared_->form != form)
      node_.last_shared_event = shared_ =
          std::make_shared<SharedEvent>(SharedEvent{message, form, data_of(*message, kind, revision, form)});
  }
  return true;
}

void EventStream::on_rights_changed() {
  if (!may_use_api(*client_.user)) end_soon("the user may no longer use the API");
  if (const auto error = authorize_feed(*client_.access, request_.cache, request_.patterns))
    end_soon(std::string(error->cause()));
}

void EventStream::end_soon(std::string reason) {
  if (end_reason_.empty()) end_reason_ = std::move(reason);
  transport_->wake();
}

// A binding's waiter is told when it is finished, and after waiting again, when it is removed.
void EventStream::resume() {
  if (!reader_) return;
  if (InboundBindings& bindings = reader_->queue().inbound_bindings(); bindings.empty()) {
    end_soon("its exchange, binding or queue was deleted");
  } else {
    enlist(bindings.begin()->waiters, *this);
  }
  if (end_reason_.empty()) return;
  const Operation operation(broker().scheduler());
  shut_down(end_reason_);
}

std::string_view EventStream::output() {
  return output_.empty() && shared_ ? std::string_view(shared_->text).substr(shared_sent_) : output_.view();
}

void EventStream::sent(std::size_t count) {
  if (output_.empty()) {
    shared_sent_ += count;
  } else {
    output_.consume(count);
  }
  if (shared_ && shared_sent_ == shared_->text.size()) {
    shared_.reset();
    shared_sent_ = 0;
  }
  count_sent(count);
  if (count > 0) sent_at_ = broker().now();
  if (has_output()) return;
  output_ = {};
  const Operation operation(broker().scheduler());
  if (reader_) reader_->wake();
}

void EventStream::on_timer() {
  if (!reader_) {
    state_ = State::dead;
    return transport_->wake();
  }
  if (broker().now() >= request_.expires_at) return shut_down("the token has expired");
  if (is_too_far_behind()) return shut_down("the reader is too far behind");
  arm_timer(has_output() ? lag_interval : comment_interval);
  if (!has_output()) write(":\n\n");
}

void EventStream::on_rest_end() {
  if (reader_) reader_->wake();
}

// Keys that come and go each leave a delete in the queue, which can therefore outgrow the cache. A reader that is cut
// off loses nothing, since it resumes.
bool EventStream::is_too_far_behind() const {
  if (!has_output()) return false;
  Exchange* cache = client_.access->host().find_exchange(request_.cache);
  const std::uint64_t keys = cache != nullptr ? cache->kept_messages().size() : 0;
  const bool needs_memory = broker().gate().is_on(Alarm::memory);
  return broker().now() - sent_at_ > (needs_memory ? lag_interval : longest_stall) ||
         reader_->queue().ready_count() > keys + most_extra_events;
}

void EventStream::arm_timer(std::chrono::seconds wait) {
  const TimePoint due = std::min(request_.expires_at, broker().now() + wait);
  if (due < timer_.due()) broker().scheduler().timers().arm(timer_, due);
}

// The reason goes as a comment, in JSON's quotes so that it stays one line.
void EventStream::shut_down(std::string_view reason) {
  if (!reader_) return;
  const EventSink::ActorScope acting(broker().events(), client_.actor);
  if (reader_->SetHook<Subscribed>::is_linked()) reader_->queue().remove_consumer(*reader_);
  events::consumer_deleted(*reader_);
  reader_.reset();
  RightsWatcher::unlink();
  BindingWaiter::unlink();
  client_.access->host().remove_queues(client_.exclusive_queues);
  leave_registry();
  state_ = State::finished;
  if (reason.empty()) return;
  if (!shared_) write(fmt::format(": {}\n\n", to_text(boost::json::string(reason))));
  transport_->wake();
  broker().scheduler().timers().arm(timer_, broker().now() + stream_closing_time);
}

}  // namespace leveret::http
