#pragma once

#include "server/amqp/channel/channel_context.h"

namespace leveret {

// A channel's exchange.* and queue.* methods: what a client is told, and when.
class Topology final : private BindingWaiter {
 public:
  explicit Topology(ChannelContext& context) : context_(context), access_(context.access()), host_(context.host()) {}

  // A binding that is not finished goes on without the channel.
  void close() { BindingWaiter::unlink(); }

  [[nodiscard]] protocol::MaybeError handle(const protocol::ExchangeDeclare& declare);
  [[nodiscard]] protocol::MaybeError handle(const protocol::ExchangeDelete& request);
  [[nodiscard]] protocol::MaybeError handle(const protocol::ExchangeBind& request);
  [[nodiscard]] protocol::MaybeError handle(const protocol::ExchangeUnbind& unbind);

  [[nodiscard]] protocol::MaybeError handle(const protocol::QueueDeclare& declare);
  [[nodiscard]] protocol::MaybeError handle(const protocol::QueueDelete& request);
  [[nodiscard]] protocol::MaybeError handle(const protocol::QueuePurge& purge);
  [[nodiscard]] protocol::MaybeError handle(const protocol::QueueBind& request);
  [[nodiscard]] protocol::MaybeError handle(const protocol::QueueUnbind& unbind);

 private:
  void reply(bool no_wait, storage::CommitNumber commit, const auto& method) {
    if (!no_wait) context_.send_after(commit, method);
  }
  // A removal waits for the whole topology, as what it finds absent may have been durable.
  [[nodiscard]] storage::CommitNumber last_change() const { return context_.broker().catalog().last_change(); }
  // A client that repeats a declaration which another has just made waits for the same sync.
  [[nodiscard]] storage::CommitNumber commit_to_await(const Destination& declared, bool is_passive) const;

  // Returns true if `declared` is being removed. The declaration's frame is then offered again until the removal ends.
  [[nodiscard]] bool waits_for_removal(const Destination* declared);
  // Pauses the channel until the binding is finished, and then replies.
  [[nodiscard]] protocol::MaybeError bind(Exchange& source, Destination& destination, std::string_view key,
                                          protocol::TableView arguments, bool no_wait);
  void on_binding_done() override;
  void reply_to_bind(storage::CommitNumber commit);

  struct BindReply {
    bool no_wait;
    bool durable;
    Destination::Kind destination;
  };

  ChannelContext& context_;
  const HostAccess& access_;
  VirtualHost& host_;
  BindReply bind_reply_{};
};

}  // namespace leveret
