#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "server/clients/client_consumer.h"
#include "server/mqtt/connection_context.h"
#include "server/mqtt/topics.h"

namespace leveret::mqtt {

// Sends one connection the messages of its session's queues, and takes its answers.
class Delivering {
 public:
  static constexpr std::uint16_t most_in_flight = 4096;

  Delivering(ConnectionContext& connection, TrafficCounter& traffic);
  // Cancels the consumers. What is in flight stays with the session.
  ~Delivering();

  // Consumes from the session's own queue. Until `acknowledges` is true, messages are settled as they are sent, which
  // spares the queue from storing them.
  void consume(Queue& queue, bool acknowledges);
  // Replaces any consumer for that share.
  void consume_share(Queue& queue, const Filter& filter, const SubscriptionOptions& options);
  void cancel_share(const std::string& share);

  // Nothing is sent until start(), which first sends again what an earlier connection left in flight.
  void start();
  // While it is paused, messages wait in their queues.
  void set_paused(bool paused);
  // Call this when the outbox, or the client, may have room again.
  void wake();

  // Takes a PUBACK, a PUBREC or a PUBCOMP.
  [[nodiscard]] MaybeFailure handle(PacketType type, const Acknowledgement& answer);

 private:
  class QueueConsumer;

  [[nodiscard]] InFlight& in_flight() const { return connection_.session->in_flight(); }
  [[nodiscard]] bool has_window_room() const { return sent_count_ < window_ && in_flight().size() < UINT16_MAX; }
  [[nodiscard]] bool may_send() const { return !is_paused_ && to_resend_.empty() && has_window_room(); }
  // Returns the key by which the message matches.
  [[nodiscard]] std::string_view match(const Message& message, const QueueConsumer* consumer, Match& match) const;
  // Returns false if the message is not sent.
  bool deliver(QueueConsumer& consumer, const MessagePtr& message, const DeliveryHandle& handle, bool redelivered);
  // Completes the header. Returns false if the client cannot be sent the message.
  [[nodiscard]] bool prepare(PublishHeader& header, const Message& message, const DeliveryHandle& handle,
                             const Translation& translation, const Match& match);
  void send(const PublishHeader& header, const MessagePtr& message);
  void send_again(PacketId id);
  void send_release(PacketId id, Reason reason = Reason::success);

  ConnectionContext& connection_;
  TrafficCounter& traffic_;
  std::unique_ptr<QueueConsumer> own_;
  std::map<std::string, std::unique_ptr<QueueConsumer>> shared_;
  List<QueueConsumer> stalled_;
  std::vector<PacketId> to_resend_;  // The last is sent first.
  std::size_t window_;
  std::size_t sent_count_ = 0;  // The entries in flight that this connection has sent.
  bool is_paused_ = true;
};

}  // namespace leveret::mqtt
