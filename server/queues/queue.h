#pragma once

#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <boost/smart_ptr/intrusive_ref_counter.hpp>
#include <memory>
#include <optional>
#include <span>

#include "server/paging/paged_backlog.h"
#include "server/queues/cold_rejections.h"
#include "server/queues/consumers.h"
#include "server/queues/held_letters.h"
#include "server/queues/pending_letters.h"
#include "server/queues/queue_host.h"
#include "server/queues/queue_statistics.h"
#include "server/queues/stream.h"
#include "server/queues/waiting_retries.h"
#include "server/topology/binding.h"
#include "server/topology/definitions.h"
#include "server/topology/queue_settings.h"

namespace leveret {

class Queue;

struct Exclusive;

// The exclusive queues of one connection.
using QueueOwner = List<Queue, Exclusive>;
using QueuePtr = boost::intrusive_ptr<Queue>;

class QueueWatcher : public ListHook<QueueWatcher> {
 public:
  // The queue's virtual host may go next, so the watcher must drop its references to queues now.
  virtual void on_queue_destroyed() = 0;

 protected:
  ~QueueWatcher() = default;
};

// Joins a list of messages to its consumers, under the queue's settings. Whoever keeps a handle also keeps a QueuePtr:
// the object outlives the queue's deletion, and then ignores handles. A stream's list stays empty, and its
// messages and consumers go to a Stream.
class Queue final : public Destination,
                    public boost::intrusive_ref_counter<Queue, boost::thread_unsafe_counter>,
                    public ListHook<Exclusive>,
                    private Followup {
 public:
  Queue(QueueHost& host, storage::Id id, QueueDefinition definition, QueueOwner* exclusive_owner);

  [[nodiscard]] QueueHost& host() const { return host_; }
  [[nodiscard]] const std::string& name() const override { return definition_.name; }
  [[nodiscard]] bool conflates() const override { return settings_.conflates; }
  [[nodiscard]] bool is_backed_up() const override { return definition_.paces_snapshots && ready_count() > 1000; }
  [[nodiscard]] const QueueDefinition& definition() const { return definition_; }
  [[nodiscard]] const QueueSettings& settings() const { return settings_; }
  [[nodiscard]] const QueueOwner* exclusive_owner() const { return exclusive_owner_; }
  [[nodiscard]] std::uint64_t ready_count() const { return stream_ ? stream_->log().records() : messages_->count(); }
  [[nodiscard]] std::uint64_t ready_bytes() const {
    return stream_ ? stream_->log().body_bytes() : messages_->body_bytes();
  }
  [[nodiscard]] std::uint64_t held_count() const { return held_ ? held_->letters().count() : 0; }
  [[nodiscard]] std::uint64_t pending_count() const { return pending_ ? pending_->count() : 0; }
  [[nodiscard]] std::uint64_t awaiting_room_count() const { return awaiting_room_ ? awaiting_room_->count() : 0; }
  [[nodiscard]] std::uint64_t retry_count() const { return retries_ ? retries_->count() : 0; }
  // Counts the messages that are ready, waiting to be retried, or awaiting room.
  [[nodiscard]] std::uint64_t undelivered_count() const {
    return ready_count() + retry_count() + awaiting_room_count();
  }
  // Counts the messages that a purge or a deletion would discard.
  [[nodiscard]] std::uint64_t purgeable_count() const { return undelivered_count() + held_count(); }
  // Returns null until a message has had to wait for a retry.
  [[nodiscard]] WaitingRetries* retries() { return retries_.get(); }
  [[nodiscard]] QueueStatistics& statistics() { return statistics_; }
  // An operator may use the backlog to peek at ready messages and remove them.
  [[nodiscard]] Backlog& backlog() { return *messages_; }
  // Returns null unless the queue is a stream.
  [[nodiscard]] Stream* stream() const { return stream_.get(); }
  // Refuses an operation that takes messages away, if the queue is a stream.
  [[nodiscard]] protocol::MaybeError check_not_stream(std::string_view operation) const;
  [[nodiscard]] const Consumers& consumers() const { return consumers_; }
  [[nodiscard]] bool stores(const Message& message) const {
    return is_stored() && (message.persistent() || settings_.is_quorum || settings_.is_stream ||
                           (settings_.conflates && is_durable_value(message)));
  }
  [[nodiscard]] bool is_deleted() const { return deleted_; }
  // Any room belongs to the messages that await it.
  [[nodiscard]] bool refuses(const Message& message) const {
    return settings_.overflow != Overflow::drop_head && (awaiting_room_count() > 0 || lacks_room_for(message)) &&
           !messages_->has_duplicate_of(message);
  }
  [[nodiscard]] bool refuses_dead_letter(const Message& letter) const;

  // Enqueues a message that the caller has found the queue not to refuse.
  void admit(const MessagePtr& message);
  // Returns false if the queue is full and refuses the message.
  [[nodiscard]] bool enqueue(const MessagePtr& message) {
    if (refuses(*message)) {
      refuse_arrival(message);
      return false;
    }
    admit(message);
    return true;
  }
  // Enqueues each message, for a publisher that need not hear of refusals.
  void enqueue_all(std::span<const MessagePtr> messages);
  // Returns the only consumer, if it does not acknowledge and any message would now go straight to it. Otherwise null.
  [[nodiscard]] Consumer* straight_consumer();
  // Enqueues a message that has no publisher to refuse. If the queue is full, the message waits in line for room.
  // Returns false if it is refused anyway, for example because it could never fit.
  [[nodiscard]] bool enqueue_when_room(const MessagePtr& message);
  // Returns why enqueuing the message would lose it or another message, or nullopt if nothing would be lost.
  [[nodiscard]] std::optional<std::string_view> would_lose(const Message& message) const;
  // Tells the queue that a message which counted towards its length limit has gone.
  void note_room() {
    if (awaiting_room_) [[unlikely]]
      catch_up_soon();
  }

  // Whether the queue is suspended, or its first message is overdue or must be dropped for the length limit. If so, no
  // message can be taken before a later turn.
  [[nodiscard]] bool must_catch_up();
  // Requires !must_catch_up(). The caller settles the delivery, even for a client that does not acknowledge.
  [[nodiscard]] std::optional<Delivery> get();
  void acknowledge(const DeliveryHandle& handle);
  // If either of these two makes a dead letter of the message, the letter gets the headers in `failure`.
  void requeue(const DeliveryHandle& handle, Requeue cause, protocol::TableView failure = {});
  void reject(const DeliveryHandle& handle, protocol::TableView failure = {});
  // Like reject(), except that a message which is only on disk may be dead-lettered later, by a job.
  void reject_soon(const DeliveryHandle& handle);
  // Starts a Purge.
  void purge();
  // While the queue is paused, no consumer or basic.get is given anything.
  void set_paused(bool paused);

  // A stream's consumer must have been added to it as a reader.
  void add_consumer(Consumer& consumer);
  void remove_consumer(Consumer& consumer);
  void wake(Consumer& consumer);
  void add_watcher(QueueWatcher& watcher) { watchers_.push_back(watcher); }
  // Starts the x-expires period again.
  void mark_used();

  // Before the operation ends, the queue enforces its length limits and delivers what consumers have room for.
  void catch_up_soon();
  // Takes back a dead letter that no queue took. Returns false unless the queue's strategy is at-least-once.
  [[nodiscard]] bool hold_dead_letter(const MessagePtr& message, DeathReason reason);
  [[nodiscard]] bool holds_letter_routed_like(const Message& message, DeathReason reason) const {
    return held_count() > 0 && held_->has_route_of(message, reason);
  }
  // For a job that settles many deliveries, and may outlast the queue and its virtual host.
  void route_dead_letters() {
    if (!deleted_) host_.route_dead_letters();
  }
  [[nodiscard]] PendingLetters& pending_letters();
  // Counts a loss for the queue and the broker, and returns the broker's count.
  template <typename Reason>
  std::uint64_t count_loss(Reason reason) {
    if (!statistics_.losses) statistics_.losses = std::make_unique<Losses>();
    ++statistics_.losses->of(reason);
    return ++host_.all_losses().of(reason);
  }

  // The jobs that work on the queue call the functions in this group.
  void suspend() { ++suspensions_; }
  void resume();
  [[nodiscard]] std::vector<Backlog*> undelivered_lists();
  void finish_rejection(const DeliveryHandle& handle, MessagePtr message);
  // Requires that the queue has a consumer.
  void cancel_any_consumer();
  // Routes the dead letters that were left for later. Returns false if the slice ended first.
  [[nodiscard]] bool finish_dead_lettering(Slice& slice);

  // The virtual host and the catalog call the functions in this group.
  void destroy();  // Requires that the queue has no consumers.
  // Detaches an exclusive queue from its closing connection. The queue stays locked against every other connection.
  void disown();
  void apply_policy();
  void recover();
  void restore_page(storage::Id page_id, const storage::PageState& state);

 private:
  [[nodiscard]] bool exceeds_limits(std::uint64_t more_messages, std::uint64_t more_bytes) const {
    return messages_->count() + more_messages > settings_.max_length ||
           messages_->body_bytes() + more_bytes > settings_.max_length_bytes;
  }
  [[nodiscard]] bool lacks_room_for(const Message& message, bool counts_held = true) const;
  [[nodiscard]] bool could_fit(const Message& message) const {
    return message.body_size() <= settings_.max_length_bytes;
  }
  [[nodiscard]] bool is_durable_value(const Message& message) const;
  [[nodiscard]] bool must_drop_head() const {
    return settings_.overflow == Overflow::drop_head && exceeds_limits(0, 0);
  }
  [[nodiscard]] std::unique_ptr<Backlog> make_backlog();
  HeldLetters& held_letters();
  WaitingRetries& waiting_retries();
  void catch_up_later();
  void on_follow_up() override;
  void deliver_what_fits();
  PagedBacklog& awaiting_room();
  void admit_one_awaiting_room();
  [[nodiscard]] Delivery take_for_delivery();
  // Returns false if the queue ignores handles, because it is deleted or is a stream.
  [[nodiscard]] bool end_delivery(const DeliveryHandle& handle);
  void deliver_first(Consumer& consumer);
  void drop_head();
  void discard(const DeliveryHandle& handle, DeathReason reason, protocol::TableView failure = {});
  // In these two, `message` may be null unless it is to be dead-lettered or traced.
  void dead_letter(MessagePtr message, DeathReason reason);
  void note_drop(const MessagePtr& message, DropReason reason);
  void refuse_arrival(const MessagePtr& message);

  QueueHost& host_;
  Scheduler& scheduler_;
  QueueDefinition definition_;
  QueueSettings settings_;
  const QueueOwner* exclusive_owner_;
  std::unique_ptr<Backlog> messages_;
  Consumers consumers_;
  std::unique_ptr<Stream> stream_;
  // Each of these five pointers is null until it is needed.
  std::unique_ptr<HeldLetters> held_;
  std::unique_ptr<PendingLetters> pending_;
  std::unique_ptr<ColdRejections> cold_rejections_;
  std::unique_ptr<WaitingRetries> retries_;
  std::unique_ptr<PagedBacklog> awaiting_room_;
  List<QueueWatcher> watchers_;
  CallbackTimer unused_timer_;
  CallbackTimer catch_up_timer_;
  std::uint32_t suspensions_ = 0;
  bool deleted_ = false;
  QueueStatistics statistics_;
};

}  // namespace leveret
