#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "protocol/error.h"
#include "server/amqp/connection_context.h"
#include "server/clients/traffic_counter.h"

namespace leveret {

class ChannelOwner {
 public:
  // Closes and destroys the channel, for a reason that is not a frame.
  virtual void fail(protocol::ChannelNumber number, const protocol::ProtocolError& error, protocol::MethodId cause) = 0;

 protected:
  ~ChannelOwner() = default;
};

// What the parts of one channel share: how to answer the client, and how to find the queues that it names.
class ChannelContext final : private storage::SyncWaiter, private JobWaiter {
 public:
  ChannelContext(ConnectionContext& connection, ChannelOwner& owner, protocol::ChannelNumber number);
  ~ChannelContext();

  [[nodiscard]] protocol::ChannelNumber number() const { return number_; }
  [[nodiscard]] ConnectionContext& connection() const { return connection_; }
  [[nodiscard]] VirtualHost& host() const { return host_; }
  [[nodiscard]] const HostAccess& access() const { return *connection_.access; }
  [[nodiscard]] Broker& broker() const { return broker_; }

  void send(const auto& method) { connection_.outbox.send(number_, method); }
  void send(const auto& method, const MessagePtr& message) {
    send(method);
    connection_.outbox.send_content(number_, message);
  }
  // Sends `method` once `commit` is synced, and pauses the channel until then.
  void send_after(storage::CommitNumber commit, const auto& method) {
    if (broker().store().is_synced(commit)) return send(method);
    write_method(pending_reply_, number_, method);
    pause_until(commit);
  }
  // Whether a job that was started after `before` is still running.
  [[nodiscard]] bool has_jobs_since(JobNumber before) const {
    return broker_.jobs().is_any_running(broker_.jobs().started_since(before));
  }
  // Calls `then` once the jobs started after `before` have ended, and pauses the channel until then.
  template <typename Then>
  void after_jobs_since(JobNumber before, Then then) {
    if (!has_jobs_since(before)) return then();
    pause_for_jobs({broker_.jobs().started_since(before), std::move(then)});
  }

  // While paused the channel takes no frames. Its deliveries and confirms go on.
  [[nodiscard]] bool is_paused() const { return paused_; }
  void pause();
  void resume();

  // Destroys the channel, and this object with it.
  void fail(const protocol::ProtocolError& error, protocol::MethodId cause = 0) { owner_.fail(number_, error, cause); }
  // Like fail(), once the open commit is synced. The channel is paused until then.
  void fail_after_sync(protocol::ProtocolError error, protocol::MethodId cause);
  // Returns a token that expires with the channel. A job must check it before touching any part of the channel.
  [[nodiscard]] std::weak_ptr<const void> lifetime();

  [[nodiscard]] TrafficCounter& traffic() { return traffic_; }
  [[nodiscard]] const TrafficCounter& traffic() const { return traffic_; }

  // Returns the queue that takes this channel's direct replies, or null if the channel has no consumer for them.
  [[nodiscard]] Queue* reply_queue() const {
    return reply_queue_ && !reply_queue_->is_deleted() ? reply_queue_.get() : nullptr;
  }
  void set_reply_queue(Queue& queue) { reply_queue_ = &queue; }

  void set_last_declared_queue(std::string_view name) { last_declared_queue_ = name; }
  // An empty name stands for the queue last declared on this channel.
  [[nodiscard]] protocol::MaybeError resolve_queue_name(std::string_view& name) const;
  [[nodiscard]] protocol::MaybeError find_queue(std::string_view name, Queue*& queue) const;
  [[nodiscard]] protocol::MaybeError find_queue_to_read(std::string_view name, Queue*& queue) const;

 private:
  struct AwaitedJobs {
    JobRange range;
    std::function<void()> then;
  };

  struct Failure {
    protocol::ProtocolError error;
    protocol::MethodId cause;
  };

  void pause_until(storage::CommitNumber commit);
  void on_sync() override;
  void pause_for_jobs(AwaitedJobs jobs);
  void on_job_end() override;

  ConnectionContext& connection_;
  Broker& broker_;
  VirtualHost& host_;
  ChannelOwner& owner_;
  protocol::ChannelNumber number_;
  QueuePtr reply_queue_;
  std::string last_declared_queue_;
  bool paused_ = false;
  protocol::Buffer pending_reply_;
  std::unique_ptr<Failure> pending_failure_;
  storage::CommitNumber awaited_{};
  std::unique_ptr<AwaitedJobs> awaited_jobs_;
  std::shared_ptr<const void> lifetime_;
  TrafficCounter traffic_{host_};
};

}  // namespace leveret
