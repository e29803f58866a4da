#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <memory>

#include "server/base/scheduler.h"
#include "server/paging/message_log.h"
#include "server/queues/consumers.h"
#include "server/topology/stream_settings.h"

namespace leveret {

// What a stream queue has in place of a backlog: a log that each consumer reads from a position of its own. Reading
// removes nothing, and an acknowledgement only makes room in the consumer's window.
// Invariant: a consumer is given only what is synced, so no offset that it has seen is ever reused.
class Stream final : private Followup, private storage::SyncWaiter {
 public:
  Stream(PagingContext& paging, Usage& usage, storage::Id queue_id, const Consumers& consumers,
         const Retention& retention);

  [[nodiscard]] const MessageLog& log() const { return log_; }

  void append(const Message& message);
  void set_retention(const Retention& retention);

  // A new reader gets nothing until it is woken.
  void add_reader(Consumer& consumer, StreamReading reading);
  void remove_reader(const Consumer& consumer) { readers_.erase(&consumer); }
  void wake(const Consumer& consumer);
  // Returns the offset from which the consumer goes on.
  [[nodiscard]] Offset offset_of(const Consumer& consumer) const;

  // Works like Backlog::peek().
  bool peek(PeekCursor& cursor, const Backlog::Viewer& view);

  void recover();
  // Drops the oldest messages, and returns true when none is left. Offsets go on from where they were.
  [[nodiscard]] bool drop_some();
  void erase_all();

 private:
  // A reader is in `awake_`, in `at_end_`, or in neither while its consumer has no room.
  struct Reader : ListHook<Reader> {
    Reader(Consumer& its_consumer, StreamReading its_reading)
        : consumer(its_consumer), reading(std::move(its_reading)) {}

    Consumer& consumer;
    StreamReading reading;
    MessageLog::Position position;
  };

  [[nodiscard]] Offset start_of(const StreamReading& reading);
  void on_follow_up() override;
  void on_sync() override;
  void serve(Reader& reader, Slice& slice);
  // Returns the message with its offset header, or null if `reading` filters it out.
  [[nodiscard]] MessagePtr delivery_of(const LogRecord& record, const StreamReading& reading);

  // Returns when the first block is to be dropped.
  [[nodiscard]] TimePoint first_block_due() const;
  void schedule_trimming();
  void trim();

  PagingContext& paging_;
  Scheduler& scheduler_;
  const Consumers& consumers_;
  Retention retention_;
  MessageLog log_;
  boost::unordered_flat_map<const Consumer*, std::unique_ptr<Reader>> readers_;
  List<Reader> awake_;
  List<Reader> at_end_;
  CallbackTimer serve_timer_;
  CallbackTimer trim_timer_;
  // These are reused between deliveries, so that they soon stop allocating.
  protocol::Buffer headers_;
  protocol::Buffer properties_;
};

}  // namespace leveret
