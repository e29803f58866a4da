#include "server/amqp/channel_scope.h"

#include "server/broker/reply_address.h"

namespace leveret {

using protocol::MaybeError;
using protocol::ReplyCode;

ChannelScope::~ChannelScope() {
  if (is_paused()) --client_.paused_channels;
}

MaybeError ChannelScope::resolve_queue_name(std::string_view& name) const {
  if (name.empty()) name = last_declared_queue_;
  if (name.empty()) return refuse(ReplyCode::not_found, "no previously declared queue");
  return std::nullopt;
}

MaybeError ChannelScope::find_queue(std::string_view name, Queue*& queue) const {
  if (auto error = resolve_queue_name(name)) return error;
  queue = look_up_queue(name);
  if (queue == nullptr) return refuse(ReplyCode::not_found, "no {}", host().describe("queue", name));
  return check_access(*queue);
}

MaybeError ChannelScope::find_queue_to_read(std::string_view name, Queue*& queue) const {
  if (auto error = resolve_queue_name(name)) return error;
  if (auto error = authorize_queue(Right::read, name)) return error;
  return find_queue(name, queue);
}

Queue* ChannelScope::look_up_queue(std::string_view name) const {
  return is_reply_address(name) ? nullptr : host().find_queue(name);
}

MaybeError ChannelScope::find_exchange(std::string_view name, Exchange*& exchange) const {
  exchange = host().find_exchange(name);
  if (exchange == nullptr) return refuse(ReplyCode::not_found, "no {}", host().describe("exchange", name));
  return std::nullopt;
}

MaybeError ChannelScope::check_access(const Queue& queue) const {
  if (queue.exclusive_owner() == nullptr || queue.exclusive_owner() == &client_.exclusive_queues) return std::nullopt;
  return locked(queue);
}

protocol::ProtocolError ChannelScope::locked(const Queue& queue) const {
  return refuse(ReplyCode::resource_locked,
                "cannot obtain exclusive access to locked {}. It could be originally declared on another connection or "
                "the exclusive property value does not match that of the original declaration.",
                host().describe("queue", queue.name()));
}

MaybeError ChannelScope::authorize(Right right, std::string_view kind, std::string_view name) const {
  if (client_.permissions->allows(right, name)) return std::nullopt;
  return refuse(ReplyCode::access_refused, "{} access to {} refused for user '{}'",
                right_names[static_cast<std::size_t>(right)], host().describe(kind, name), client_.user->name);
}

void ChannelScope::pause() {
  paused_ = true;
  ++client_.paused_channels;
}

void ChannelScope::resume() {
  paused_ = false;
  --client_.paused_channels;
  client_.transport.wake();
}

void ChannelScope::pause_until(storage::CommitNumber commit) {
  awaited_ = commit;
  pause();
  services().store.await(*this);
}

void ChannelScope::on_sync() {
  if (!services().store.is_synced(awaited_)) return services().store.await(*this);
  client_.outbox.back().append(std::exchange(held_reply_, {}).view());
  resume();
}

}  // namespace leveret
