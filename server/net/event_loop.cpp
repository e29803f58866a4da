#include "server/net/event_loop.h"

#include <algorithm>
#include <boost/asio/post.hpp>
#include <iterator>

#include "server/base/log.h"
#include "server/base/operation.h"
#include "server/definitions/import.h"
#include "server/definitions/load_definitions.h"
#include "server/definitions/parameters.h"
#include "server/exchanges/built_in.h"
#include "server/net/socket_session.h"
#include "server/net/threaded_session.h"
#include "storage/error.h"

namespace leveret {
namespace {

using namespace std::chrono_literals;

// Waking a client costs as much as a hundred messages, so reads are large, but their deliveries must fit an outbox.
constexpr std::size_t full_read_size = 208U << 10U;
constexpr std::size_t small_read_size = TlsStream::record_bytes;

// How long clients have to answer the broker's connection.close when it stops.
constexpr auto stop_grace_time = 500ms;
// In a cluster the time is shorter, because the next leader is waiting.
constexpr auto handover_grace_time = 100ms;

}  // namespace

EventLoop::EventLoop(boost::asio::io_context& io, storage::Database& database, AmqpContext& amqp,
                     const Options& options, Replicate replicate)
    : io_(io),
      options_(options),
      store_(database, clock_.now(), replicate ? storage::Store::Mode::replicated : storage::Store::Mode::alone),
      broker_(store_, built_in_exchange_types(), options.limits, clock_.now()),
      monitor_(broker_, options),
      read_buffer_(full_read_size),
      wake_up_(io),
      write_retry_([this] {
        if (writer_) writer_->submit(*writing_);
      }),
      stop_grace_([this] {
        for (const auto& session : std::exchange(sessions_, {})) session->close();
      }),
      replicate_(std::move(replicate)) {
  load_first_definitions();
  if (options.mqtt.is_on()) {
    mqtt_ = std::make_unique<mqtt::Service>(
        broker_, mqtt::Service::Settings{options.mqtt.exchange, options.anonymous_user, amqp.connections, amqp.logins});
  }
  if (!replicate_) {
    store_.sync_now();
    writer_.emplace(database, [this] { boost::asio::post(io_, lifetime_.guard([this] { schedule_end_of_turn(); })); });
  }
  while (io_threads_.size() < options.io_threads) io_threads_.emplace_back(io, [this] { between_reads(); });
  broker_.scheduler().set_slice_clock(&slice_clock_);
  schedule_end_of_turn();
}

void EventLoop::add(SocketStream stream, const ConnectionFactory& make_connection) {
  if (io_threads_.empty()) return add(std::make_shared<SocketSession>(*this, std::move(stream), make_connection));
  IoThread& thread = *std::ranges::min_element(io_threads_, {}, &IoThread::socket_count);
  add(std::make_shared<ThreadedSession>(*this, thread, std::move(stream), make_connection));
}

void EventLoop::load_first_definitions() {
  adopt_stored_parameters(broker_);
  try {
    load_definitions(broker_, options_);
  } catch (const InvalidDefinitions& error) {
    // A node checked its file when it started. A mistake made since then must not leave the cluster without a leader.
    if (replicate_) return log::error("{}; nothing was changed", error.what());
    // Without a clean stop, a mistake in the file would count as a crash, and mark every message as redelivered.
    store_.mark_clean_stop();
    store_.sync_now();
    throw;
  }
}

// Publishes already taken are synced and confirmed first, or their publishers would have to send them again.
void EventLoop::stop(std::function<void()> on_stopped) {
  on_stopped_ = std::move(on_stopped);
  broker_.begin_stopping();
  stage_ = Stage::syncing;
  last_commit_ = store_.open_commit();
  store_.await(*this);
  schedule_end_of_turn();
}

// The store cuts an empty commit only if something waits for it, so the loop keeps waiting.
void EventLoop::on_sync() {
  if (!store_.is_synced(last_commit_)) store_.await(*this);
}

void EventLoop::abandon() {
  if (std::exchange(stage_, Stage::abandoned) == Stage::syncing) close_connections(handover_grace_time);
  schedule_end_of_turn();
}

void EventLoop::close_connections(Milliseconds grace_time) {
  update_time();
  const Operation operation(broker_.scheduler());
  for (const auto& session : sessions_) session->stop();
  if (mqtt_) mqtt_->stop();
  broker_.scheduler().timers().arm(stop_grace_, broker_.now() + grace_time);
}

bool EventLoop::has_stopped() const {
  return sessions_.empty() &&
         (stage_ == Stage::abandoned || (stage_ == Stage::closing && store_.is_synced(last_commit_)));
}

// What a publisher cannot hand over stays in its own buffer, so reads are small while publishers are waiting.
std::span<char> EventLoop::read_buffer() {
  const PublishGate& gate = broker_.gate();
  return std::span(read_buffer_).first(gate.has_waiters() || !gate.is_open() ? small_read_size : full_read_size);
}

void EventLoop::wake(Session& session) {
  if (is_taking_outcome_) session.unlink();
  enlist(is_taking_outcome_ ? woken_by_commit_ : woken_, session);
  schedule_end_of_turn();
}

void EventLoop::forget(const std::shared_ptr<Session>& session) {
  sessions_.erase(session);
  schedule_end_of_turn();
}

void EventLoop::schedule_end_of_turn() {
  if (!std::exchange(end_of_turn_scheduled_, true)) boost::asio::post(io_, lifetime_.guard([this] { end_turn(); }));
}

// Publishers that wait for confirms tend to fall into step, so that the two threads take turns to be idle. Starting a
// commit early, and confirming a finished commit at once, splits the publishers into groups that overlap. The other
// sessions are served too if they are few. Many wait for the end of the turn, by when each has more for its write.
void EventLoop::between_reads() {
  constexpr std::ptrdiff_t few_sessions = 64;
  const bool has_written = take_outcome();
  if (store_.unwritten_bytes() >= options_.limits.full_commit_bytes / 4) cut_commit();
  if (!has_written) return;
  if (std::ranges::next(woken_.begin(), few_sessions, woken_.end()) == woken_.end()) return serve_woken();
  serve(woken_by_commit_);
}

void EventLoop::end_turn() {
  update_time();
  take_outcome();
  if (broker_.next_timer() <= broker_.now()) {
    serve_woken();  // Replies that are ready do not wait for a slice of expiry.
    broker_.fire_timers();
  }
  cut_commit();
  if (stage_ == Stage::syncing && store_.is_synced(last_commit_)) {
    close_connections(replicate_ ? handover_grace_time : stop_grace_time);
    store_.mark_clean_stop();
    stage_ = Stage::closing;
    last_commit_ = store_.open_commit();
  }

  serve_woken();

  if (has_stopped()) {
    // `end_of_turn_scheduled_` stays set, so this was the last turn.
    return on_stopped_();
  }
  end_of_turn_scheduled_ = false;
  const bool has_commit_work = has_replicated_ || (store_.can_cut() && stage_ != Stage::abandoned);
  if (!woken_.empty() || has_commit_work || broker_.next_timer() <= broker_.now()) {
    return schedule_end_of_turn();
  }
  set_wake_up();
}

void EventLoop::cut_commit() {
  const storage::Commit* commit = stage_ != Stage::abandoned ? broker_.cut_commit() : nullptr;
  if (commit == nullptr) return;
  writing_ = commit;
  writing_since_ = broker_.now();
  if (writer_) {
    writer_->submit(*commit);
  } else {
    replicate_(*commit);
  }
}

bool EventLoop::take_outcome() {
  std::optional<storage::CommitWriter::Outcome> outcome;
  if (std::exchange(has_replicated_, false)) outcome.emplace();
  if (writer_ && store_.is_writing()) outcome = writer_->take_outcome();
  if (!outcome) return false;
  is_taking_outcome_ = true;
  on_written(outcome->failure);
  is_taking_outcome_ = false;
  return true;
}

// Confirms go first, so that publishers can send more while the deliveries are written.
void EventLoop::serve_woken() {
  woken_.splice(woken_.begin(), woken_by_commit_);
  serve(woken_);
}

// Sessions that only have to write go first, so that a reply does not wait for the slices of blocked sessions.
void EventLoop::serve(List<Session, Woken>& sessions) {
  List<Session, Woken> serving;
  List<Session, Woken> blocked;
  serving.swap(sessions);
  while (!serving.empty()) {
    Session& session = take_first(serving);
    if (session.is_blocked()) {
      blocked.push_back(session);
    } else {
      session.shared_from_this()->serve();
    }
  }
  for (IoThread& thread : io_threads_) thread.flush();
  while (!blocked.empty()) take_first(blocked).shared_from_this()->serve();
  for (IoThread& thread : io_threads_) thread.flush();
}

// The wake-up is only ever moved earlier: waking too soon costs less than re-arming whenever the next timer is later.
void EventLoop::set_wake_up() {
  const TimePoint due = std::min(broker_.next_timer(), broker_.now() + 1h);
  if (due >= wake_up_due_) return;
  wake_up_due_ = due;
  wake_up_.expires_at(clock_.to_steady(due));
  wake_up_.async_wait(lifetime_.guard([this](const boost::system::error_code& cancelled) {
    if (cancelled) return;
    wake_up_due_ = never;
    schedule_end_of_turn();
  }));
}

// A failed commit is kept, and tried again before any later one. Meanwhile nothing that depends on it is confirmed.
void EventLoop::on_written(const std::optional<std::string>& failure) {
  update_time();

  broker_.gate().set_alarm(Alarm::disk_failure, failure.has_value());
  if (!failure) {
    if (std::exchange(next_failure_report_, {}) != TimePoint()) log::info("writing works again, and publishers resume");
    broker_.statistics().commit_seconds.record(std::chrono::duration<double>(broker_.now() - writing_since_).count());
    return broker_.commit_synced();
  }
  if (broker_.is_stopping()) throw storage::Error(*failure);
  if (broker_.now() >= next_failure_report_) {
    log::error("{}; publishers are blocked until a write succeeds", *failure);
    next_failure_report_ = broker_.now() + 1min;
  }

  broker_.scheduler().timers().arm(write_retry_, broker_.now() + broker_.limits().write_retry_interval);
}

}  // namespace leveret
