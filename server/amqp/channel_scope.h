#pragma once

#include <string>
#include <string_view>

#include "protocol/error.h"
#include "server/amqp/client.h"

namespace leveret {

// What the parts of one channel share: how to answer the client, and how to find what it names.
class ChannelScope final : private storage::SyncWaiter {
 public:
  ChannelScope(Client& client, protocol::ChannelNumber number) : client_(client), number_(number) {}
  ~ChannelScope();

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
  [[nodiscard]] bool is_paused() const { return !held_reply_.empty(); }

  void set_last_declared_queue(std::string_view name) { last_declared_queue_ = name; }
  // An empty name stands for the queue last declared on this channel.
  [[nodiscard]] protocol::MaybeError resolve_queue_name(std::string_view& name) const;
  [[nodiscard]] protocol::MaybeError find_queue(std::string_view name, Queue*& queue) const;
  [[nodiscard]] protocol::MaybeError find_exchange(std::string_view name, Exchange*& exchange) const;
  // Refuses a queue that is exclusive to another connection.
  [[nodiscard]] protocol::MaybeError check_access(const Queue& queue) const;
  [[nodiscard]] protocol::ProtocolError locked(const Queue& queue) const;

 private:
  void pause_until(storage::CommitNumber commit);
  void on_sync() override;

  Client& client_;
  protocol::ChannelNumber number_;
  std::string last_declared_queue_;
  protocol::Buffer held_reply_;
  storage::CommitNumber awaited_{};
};

}  // namespace leveret
