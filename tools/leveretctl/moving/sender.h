#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "tools/leveretctl/moving/broker_rotation.h"
#include "tools/leveretctl/moving/outage.h"
#include "tools/leveretctl/moving/probes.h"
#include "tools/leveretctl/moving/target.h"

namespace leveret::ctl {

// Publishes messages to a target, and holds each until it is confirmed. After a nack, a return or a lost connection it
// sends the unconfirmed ones again, the oldest first. So the source never has to take one back, which a quorum queue
// would count as a failed delivery.
class Sender {
 public:
  using Ticket = std::uint64_t;  // The caller's number for a message. They rise.

  // Throws if no broker can be reached, or the target is absent.
  Sender(Target target, std::string connection_name);
  Sender(const Sender&) = delete;
  Sender& operator=(const Sender&) = delete;

  void add(Ticket ticket, RawMessage message);
  // Does what can be done without waiting for a confirm. Returns the tickets of the messages that have now arrived.
  [[nodiscard]] std::vector<Ticket> advance();
  // Waits for the answers to what has been published, unless the connection is lost. It publishes nothing more.
  void await_confirms();

  [[nodiscard]] const std::map<Ticket, RawMessage>& held() const { return held_; }
  [[nodiscard]] bool is_full() const;
  [[nodiscard]] const Outage& outage() const { return outage_; }
  [[nodiscard]] int descriptor() const { return link_ ? link_->descriptor() : -1; }
  [[nodiscard]] const Address& broker() const { return brokers_.current(); }
  // Whether the broker would keep each message's exchange and routing key, but for the user's tags.
  [[nodiscard]] bool lacks_tag_for_address() const { return lacks_tag_for_address_; }
  [[nodiscard]] bool keeps_address() const { return keeps_address_; }
  [[nodiscard]] bool may_publish(const RawMessage& message) const;

 private:
  struct Unconfirmed {
    Ticket ticket;
    std::uint64_t failures;  // `failures_` when it was published.
    bool is_returned = false;
  };

  void connect();
  void connect_to(const Address& address);
  void publish_waiting();
  void on_confirm(std::uint64_t number, bool is_refused);
  void on_return(const RawMessage& returned);
  void fail(std::string cause, bool is_final);

  Target target_;
  std::string connection_name_;
  BrokerRotation brokers_{target_.brokers};
  Answer is_impersonator_ = Answer::unknown;
  bool keeps_address_ = false;
  bool lacks_tag_for_address_ = false;

  // Each held message is either waiting or unconfirmed.
  std::map<Ticket, RawMessage> held_;
  std::size_t held_bytes_ = 0;
  std::set<Ticket> waiting_;
  std::map<std::uint64_t, Unconfirmed> unconfirmed_;
  std::vector<Ticket> arrived_;
  // This limit starts at 1, and again after each failure, and grows with each confirm.
  std::size_t most_unconfirmed_ = 1;
  std::uint64_t failures_ = 0;
  Outage outage_;
  std::optional<AmqpLink> link_;
};

}  // namespace leveret::ctl
