#include "server/queues/stream.h"

#include <algorithm>

#include "protocol/field_writer.h"
#include "server/paging/paging_context.h"

namespace leveret {
namespace {

constexpr std::string_view offset_header = "x-stream-offset";

// Retention drops whole blocks, so a block may have at most this share of a limit.
constexpr int blocks_per_limit = 8;
constexpr std::uint64_t smallest_block_bytes = 1024;
// A stream with consumers keeps each block this long, so that a burst past its size limit is not dropped unread.
constexpr Milliseconds time_to_read{1000};

}  // namespace

Stream::Stream(PagingContext& paging, Usage& usage, storage::Id queue_id, const Consumers& consumers,
               const Retention& retention)
    : paging_(paging),
      scheduler_(paging.scheduler),
      consumers_(consumers),
      log_(paging, usage, queue_id, true),
      serve_timer_([this] { on_follow_up(); }),
      trim_timer_([this] { trim(); }) {
  set_retention(retention);
}

void Stream::append(const Message& message) {
  log_.append(message);
  paging_.store.await(*this);
}

void Stream::set_retention(const Retention& retention) {
  retention_ = retention;
  const bool drops = retention.max_bytes != Retention::unlimited || retention.max_age != Milliseconds::max();
  const std::uint64_t block_bytes =
      drops ? std::min(retention.max_bytes / blocks_per_limit, retention.segment_bytes) : Retention::unlimited;
  log_.limit_blocks(std::max(block_bytes, smallest_block_bytes), retention.max_age / blocks_per_limit);
  schedule_trimming();
}

void Stream::add_reader(Consumer& consumer, StreamReading reading) {
  auto reader = std::make_unique<Reader>(consumer, std::move(reading));
  reader->position.offset = start_of(reader->reading);
  readers_.emplace(&consumer, std::move(reader));
}

void Stream::wake(const Consumer& consumer) {
  enlist(awake_, *readers_.at(&consumer));
  if (!awake_.empty()) scheduler_.followups().add(*this, Followups::Stage::queues);
}

Offset Stream::offset_of(const Consumer& consumer) const {
  return std::max(readers_.at(&consumer)->position.offset, log_.begin());
}

bool Stream::peek(PeekCursor& cursor, const Backlog::Viewer& view) {
  if (cursor.to_skip >= log_.records()) return true;
  MessageLog::Position position{cursor.last ? cursor.last->number + 1
                                            : log_.begin() + std::exchange(cursor.to_skip, 0)};
  bool wants_more = true;
  log_.read(position, log_.synced_end(), [&](const LogRecord& record) {
    const MessageId id{.number = record.offset};
    cursor.last = id;
    return wants_more = view({id, delivery_of(record, {})});
  });
  return wants_more;
}

void Stream::recover() {
  log_.recover();
  schedule_trimming();
}

bool Stream::drop_some() {
  if (!log_.empty()) log_.drop_first_block();
  return log_.empty();
}

void Stream::erase_all() {
  for (bool is_done = false; !is_done;) is_done = log_.erase_some();
}

Offset Stream::start_of(const StreamReading& reading) {
  switch (reading.start) {
    case StreamReading::Start::last: return log_.empty() ? log_.end() : log_.end() - 1;
    case StreamReading::Start::offset: return reading.offset;
    case StreamReading::Start::time: return log_.first_from(reading.time);
    case StreamReading::Start::next: break;
  }
  return log_.end();
}

// The readers take turns, and share one slice.
void Stream::on_follow_up() {
  Slice slice = scheduler_.start_slice(scheduler_.work_per_slice());
  while (!awake_.empty() && !slice.is_over()) serve(take_first(awake_), slice);
  if (!awake_.empty()) scheduler_.timers().arm(serve_timer_, scheduler_.now());
}

// No operation is open here, so the readers are left to a timer.
void Stream::on_sync() {
  if (log_.synced_end() < log_.end()) paging_.store.await(*this);
  awake_.splice(awake_.end(), at_end_);
  if (!awake_.empty()) scheduler_.timers().arm(serve_timer_, scheduler_.now());
  schedule_trimming();
}

void Stream::serve(Reader& reader, Slice& slice) {
  Consumer& consumer = reader.consumer;
  if (!consumers_.is_served(consumer) || !consumer.has_room()) return;
  List<Reader>* waits_in = &at_end_;
  bool is_first = true;
  log_.read(reader.position, log_.synced_end(), [&](const LogRecord& record) {
    // The first record is free, or a read from the disk could use up every slice.
    if (!std::exchange(is_first, false)) {
      if (!consumer.has_room()) {
        waits_in = nullptr;
      } else if (!slice.take_step()) {
        waits_in = &awake_;
      }
      if (waits_in != &at_end_) return false;
    }
    if (const MessagePtr message = delivery_of(record, reader.reading)) consumer.deliver(message, {}, false);
    return true;
  });
  if (waits_in != nullptr) waits_in->push_back(reader);
}

[[gnu::flatten]] MessagePtr Stream::delivery_of(const LogRecord& record, const StreamReading& reading) {
  const MessagePtr large = record.blob != 0 ? log_.message(record) : nullptr;
  protocol::Reader image(large ? large->envelope_image() : record.message);
  Envelope envelope = Envelope::read(image);
  if (!image.ok()) throw storage::Error("a stored message is malformed");
  auto properties = protocol::Properties::of(envelope.properties);
  if (!reading.matches(properties.headers())) return nullptr;

  headers_.clear();
  protocol::FieldWriter headers(headers_);
  for (const protocol::Field& header : properties.headers()) {
    if (header.name != offset_header) headers.copy(header);
  }
  headers.name(offset_header).integer(static_cast<std::int64_t>(record.offset));
  properties.set(protocol::Property::headers, headers_.view());
  properties_.clear();
  properties.write(properties_);
  envelope.properties = properties_.view();
  envelope.annotations = {};
  return large ? Message::with_body_of(*large, envelope, {}) : Message::create(envelope, {}, image.rest());
}

// The size limit is the least that is kept, so it never drops the newest block.
TimePoint Stream::first_block_due() const {
  if (log_.empty()) return never;
  const storage::BlockSummary& first = log_.first_block();
  const TimePoint written = from_stored(first.last_time);
  const std::uint64_t later_bytes = log_.stored_bytes() - first.stored_bytes;
  if (later_bytes == 0 || later_bytes < retention_.max_bytes) return deadline_after(written, retention_.max_age);
  return readers_.empty() ? written : written + time_to_read;
}

void Stream::schedule_trimming() {
  const TimePoint due = std::max(first_block_due(), scheduler_.now());
  if (due < trim_timer_.due()) scheduler_.message_deadlines().arm(trim_timer_, due);
}

void Stream::trim() {
  for (Slice slice = scheduler_.start_timer_slice(); first_block_due() <= scheduler_.now() && slice.take_step();)
    log_.drop_first_block();
  schedule_trimming();
}

}  // namespace leveret
