#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "server/amqp/amqp_context.h"
#include "server/base/lifetime.h"
#include "server/broker/broker.h"
#include "server/broker/sampler.h"
#include "server/mqtt/service.h"
#include "server/net/definitions_reloader.h"
#include "server/net/io_thread.h"
#include "server/net/resource_monitor.h"
#include "server/net/session.h"
#include "server/net/system_clock.h"
#include "storage/commit_writer.h"

namespace leveret {

// Owns one broker, and drives it from sockets, the clock and the storage thread. Events only record work. After all the
// events that were ready together, end_turn() fires timers, cuts one commit and writes to each socket.
class EventLoop final : private storage::SyncWaiter {
 public:
  // Takes each commit in place of the storage thread, and leads to a call of on_replicated() or abandon().
  using Replicate = std::function<void(const storage::Commit&)>;

  // Recovers the broker from `database`, and loads its definitions. Without `replicate`, it also syncs them.
  EventLoop(boost::asio::io_context& io, storage::Database& database, AmqpContext& amqp, const Options& options,
            Replicate replicate);

  void add(std::shared_ptr<Session> session) { sessions_.insert(std::move(session)); }
  // Adds a session that has the socket's bytes as they are, on the I/O thread with the fewest sockets if there is any.
  void add(SocketStream stream, const ConnectionFactory& make_connection);
  // Returns null unless MQTT is on.
  [[nodiscard]] mqtt::Service* mqtt() { return mqtt_.get(); }
  [[nodiscard]] const Sampler& sampler() const { return sampler_; }
  // Call this before any work on the broker that does not come from a Session.
  void begin_work() {
    update_time();
    schedule_end_of_turn();
  }
  // Only starts the reload, which logs its own outcome.
  void reload_definitions() { reloader_.reload(); }
  // Closes every connection, and calls `on_stopped` once the last commit is synced. The loop may be destroyed after
  // that call has returned.
  void stop(std::function<void()> on_stopped);
  // Makes a stop that has begun go on without its commits. Nothing more is confirmed.
  void abandon();
  void on_replicated() {
    has_replicated_ = true;
    schedule_end_of_turn();
  }

  // Sessions call the functions in this group.
  [[nodiscard]] Broker& broker() { return broker_; }
  [[nodiscard]] std::span<char> read_buffer();
  [[nodiscard]] Slice start_slice() { return broker_.scheduler().start_slice(broker_.limits().work_per_slice); }
  void update_time() {
    broker_.set_time(clock_.now());
    monitor_.check();
    sampler_.check();
  }
  void wake(Session& session);
  // Keeps the storage thread busy through a long turn. If a commit has finished, it serves woken sessions, and so
  // may close any of them.
  void between_reads();
  void forget(const std::shared_ptr<Session>& session);

 private:
  enum class Stage : std::uint8_t { running, syncing, closing, abandoned };

  void load_first_definitions();
  void close_connections(Milliseconds grace_time);
  [[nodiscard]] bool has_stopped() const;
  void on_sync() override;
  void schedule_end_of_turn();
  void end_turn();
  void serve_woken();
  void serve(List<Session, Woken>& sessions);
  void set_wake_up();
  void cut_commit();
  // Handles the outcome of a finished write. Returns false if no write has finished.
  bool take_outcome();
  void on_written(const std::optional<std::string>& failure);

  boost::asio::io_context& io_;
  const Options& options_;
  Lifetime lifetime_;
  SystemClock clock_;
  MonotonicClock slice_clock_;
  storage::Store store_;
  Broker broker_;
  std::unique_ptr<mqtt::Service> mqtt_;
  ResourceMonitor monitor_;
  Sampler sampler_{broker_};

  std::vector<char> read_buffer_;

  std::list<IoThread> io_threads_;
  List<Session, Woken> woken_;
  List<Session, Woken> woken_by_commit_;
  bool is_taking_outcome_ = false;
  boost::unordered_flat_set<std::shared_ptr<Session>, std::hash<std::shared_ptr<Session>>> sessions_;
  bool end_of_turn_scheduled_ = false;
  boost::asio::steady_timer wake_up_;
  TimePoint wake_up_due_ = never;

  const storage::Commit* writing_ = nullptr;
  TimePoint writing_since_;
  CallbackTimer write_retry_;
  TimePoint next_failure_report_;  // Zero while writes succeed.
  Stage stage_ = Stage::running;
  std::function<void()> on_stopped_;
  CallbackTimer stop_grace_;
  storage::CommitNumber last_commit_{};
  DefinitionsReloader reloader_{io_, broker_, options_, [this] { begin_work(); }};
  Replicate replicate_;
  bool has_replicated_ = false;
  // Absent in a cluster. It is last, so that its thread ends before the commit that it reads is destroyed.
  std::optional<storage::CommitWriter> writer_;
};

}  // namespace leveret
