#include "server/amqp/channel/channel_context.h"

#include "server/base/operation.h"
#include "server/clients/client_events.h"

namespace leveret {

using protocol::MaybeError;
using protocol::ReplyCode;

ChannelContext::ChannelContext(ConnectionContext& connection, ChannelOwner& owner, protocol::ChannelNumber number)
    : connection_(connection),
      broker_(connection.broker),
      host_(connection.access->host()),
      owner_(owner),
      number_(number) {
  broker_.statistics().channels_opened.add(broker_.now());
  ++connection_.user->channels;
  events::channel_created(connection_, number_);
}

ChannelContext::~ChannelContext() {
  if (is_paused()) --connection_.paused_channels;
  broker_.statistics().channels_closed.add(broker_.now());
  --connection_.user->channels;
  events::channel_closed(connection_, number_);
}

MaybeError ChannelContext::resolve_queue_name(std::string_view& name) const {
  if (name.empty()) name = last_declared_queue_;
  if (name.empty()) return refuse(ReplyCode::not_found, "no previously declared queue");
  return std::nullopt;
}

MaybeError ChannelContext::find_queue(std::string_view name, Queue*& queue) const {
  if (auto error = resolve_queue_name(name)) return error;
  return access().find_queue(name, queue);
}

MaybeError ChannelContext::find_queue_to_read(std::string_view name, Queue*& queue) const {
  if (auto error = resolve_queue_name(name)) return error;
  return access().find_queue_for(Right::read, name, queue);
}

void ChannelContext::pause() {
  paused_ = true;
  ++connection_.paused_channels;
}

void ChannelContext::resume() {
  paused_ = false;
  --connection_.paused_channels;
  connection_.transport.wake();
}

std::weak_ptr<const void> ChannelContext::lifetime() {
  if (!lifetime_) lifetime_ = std::make_shared<char>();
  return lifetime_;
}

void ChannelContext::pause_for_jobs(AwaitedJobs jobs) {
  awaited_jobs_ = std::make_unique<AwaitedJobs>(std::move(jobs));
  pause();
  broker_.jobs().await(*this);
}

void ChannelContext::on_job_end() {
  if (broker_.jobs().is_any_running(awaited_jobs_->range)) return broker_.jobs().await(*this);
  resume();
  std::exchange(awaited_jobs_, nullptr)->then();
}

void ChannelContext::fail_after_sync(protocol::ProtocolError error, protocol::MethodId cause) {
  pending_failure_ = std::make_unique<Failure>(Failure{std::move(error), cause});
  pause_until(broker().store().open_commit());
}

void ChannelContext::pause_until(storage::CommitNumber commit) {
  awaited_ = commit;
  pause();
  broker().store().await(*this);
}

void ChannelContext::on_sync() {
  if (!broker().store().is_synced(awaited_)) return broker().store().await(*this);
  connection_.outbox.back().append(std::exchange(pending_reply_, {}).view());
  resume();
  if (const std::unique_ptr<Failure> failure = std::move(pending_failure_)) {
    const Operation operation(broker_.scheduler());
    fail(failure->error, failure->cause);
  }
}

}  // namespace leveret
