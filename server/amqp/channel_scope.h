#pragma once

#include <string>
#include <string_view>

#include "protocol/error.h"
#include "server/amqp/client.h"

namespace leveret {

class ChannelOwner {
 public:
  // Closes and destroys the channel, for a reason that is not a frame.
  virtual void fail(protocol::ChannelNumber number, const protocol::ProtocolError& error) = 0;

 protected:
  ~ChannelOwner() = default;
};

// What the parts of one channel share: how to answer the client, and how to find what it names and may use.
class ChannelScope final : private storage::SyncWaiter {
 public:
  ChannelScope(Client& client, ChannelOwner& owner, protocol::ChannelNumber number)
      : client_(client), owner_(owner), number_(number) {}
  ~ChannelScope();

  [[nodiscard]] protocol::ChannelNumber number() const { return number_; }
  [[nodiscard]] Client& client() const { return client_; }
  [[nodiscard]] VirtualHost& host() const { return *client_.host; }
  [[nodiscard]] Services& services() const { return client_.broker.services(); }

  void send(const auto& method) { client_.outbox.send(number_, method); }
  void send(const auto& method, const MessagePtr& message) {
    send(method);
    client_.outbox.send_content(number_, message);
  }
  // Pauses the channel until `commit` is synced, if it is not yet.
  void send_after(storage::CommitNumber commit, const auto& method) {
    if (services().store.is_synced(commit)) return send(method);
    write_method(held_reply_, number_, method);
    pause_until(commit);
  }
  // While paused the channel takes no frames. Its deliveries and confirms go on.
  [[nodiscard]] bool is_paused() const { return paused_; }
  void pause();
  void resume();

  // Destroys the channel, and this object with it.
  void fail(const protocol::ProtocolError& error) { owner_.fail(number_, error); }

  // Each refuses what the user's permissions do not cover.
  [[nodiscard]] protocol::MaybeError authorize_queue(Right right, std::string_view name) const {
    return authorize(right, "queue", name);
  }
  [[nodiscard]] protocol::MaybeError authorize_exchange(Right right, std::string_view name) const {
    return authorize(right, "exchange", name.empty() ? "amq.default" : name);
  }

  // The queue that takes this channel's direct replies, while it has a consumer for them; or null.
  [[nodiscard]] Queue* reply_queue() const {
    return reply_queue_ && !reply_queue_->is_deleted() ? reply_queue_.get() : nullptr;
  }
  void set_reply_queue(Queue& queue) { reply_queue_ = &queue; }

  void set_last_declared_queue(std::string_view name) { last_declared_queue_ = name; }
  // An empty name stands for the queue last declared on this channel.
  [[nodiscard]] protocol::MaybeError resolve_queue_name(std::string_view& name) const;
  [[nodiscard]] protocol::MaybeError find_queue(std::string_view name, Queue*& queue) const;
  [[nodiscard]] protocol::MaybeError find_queue_to_read(std::string_view name, Queue*& queue) const;
  // Null if there is none that clients may name.
  [[nodiscard]] Queue* look_up_queue(std::string_view name) const;
  [[nodiscard]] protocol::MaybeError find_exchange(std::string_view name, Exchange*& exchange) const;
  // Refuses a queue that is exclusive to another connection.
  [[nodiscard]] protocol::MaybeError check_access(const Queue& queue) const;
  [[nodiscard]] protocol::ProtocolError locked(const Queue& queue) const;

 private:
  [[nodiscard]] protocol::MaybeError authorize(Right right, std::string_view kind, std::string_view name) const;
  void pause_until(storage::CommitNumber commit);
  void on_sync() override;

  Client& client_;
  ChannelOwner& owner_;
  protocol::ChannelNumber number_;
  QueuePtr reply_queue_;
  std::string last_declared_queue_;
  bool paused_ = false;
  protocol::Buffer held_reply_;
  storage::CommitNumber awaited_{};
};

}  // namespace leveret
