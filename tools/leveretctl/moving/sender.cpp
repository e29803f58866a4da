#include "tools/leveretctl/moving/sender.h"

#include <fmt/format.h>
#include <functional>

namespace leveret::ctl {
namespace {

// A broker may stop reading while its returns go unread, so they are read after this much has been sent.
constexpr std::size_t most_bytes_between_reads = 64U << 10U;

bool is_lasting_refusal(const LinkError& error) {
  if (is_at_limit(error)) return false;
  return error.code == AMQP_ACCESS_REFUSED || error.code == AMQP_PRECONDITION_FAILED || error.code == AMQP_FRAME_ERROR;
}

}  // namespace

Sender::Sender(Target target, std::string connection_name)
    : target_(std::move(target)), connection_name_(std::move(connection_name)) {
  connect();
}

void Sender::add(Ticket ticket, RawMessage message) {
  held_bytes_ += message.body.size();
  held_.emplace_hint(held_.end(), ticket, std::move(message));
  waiting_.insert(waiting_.end(), ticket);
}

bool Sender::is_full() const { return held_.size() >= 2000 || held_bytes_ >= 64U << 20U; }

bool Sender::may_publish(const RawMessage& message) const {
  // A login by certificate does not show whose it is.
  return is_impersonator_ != Answer::no || broker().has_only_certificate() || !foreign_user_id(message, broker());
}

std::vector<Sender::Ticket> Sender::advance() {
  try {
    if (!link_ && outage_.is_retry_due()) connect();
    publish_waiting();
  } catch (const LinkError& error) {
    link_.reset();
    for (const auto& [number, lost] : std::exchange(unconfirmed_, {})) waiting_.insert(lost.ticket);
    fail(error.what(), is_lasting_refusal(error));
  }
  return std::exchange(arrived_, {});
}

void Sender::await_confirms() {
  try {
    if (link_) link_->await_confirms();
  } catch (const LinkError&) {
    link_.reset();
  }
}

void Sender::connect() {
  brokers_.connect([this](const Address& address) {
    link_.reset();
    connect_to(address);
  });
  if (held_.empty()) outage_.end();
}

void Sender::connect_to(const Address& address) {
  const std::string name = target_.name.value_or("");
  if (target_.queue_arguments) {
    declare_queue_if_absent(address, name, *target_.queue_arguments);
  } else if (target_.kind == Target::Kind::queue) {
    require_queue(address, name);
  } else {
    require_exchange(address, name);
  }
  if (target_.impersonates) is_impersonator_ = target_.is_known_impersonator ? Answer::yes : is_impersonator(address);
  AmqpLink& link = link_.emplace(address, connection_name_, moving_heartbeat);
  link.use_confirms({std::bind_front(&Sender::on_confirm, this), std::bind_front(&Sender::on_return, this)});
  const bool takes_address = target_.kind == Target::Kind::queue && link.has_capability("original_address");
  keeps_address_ = takes_address && is_impersonator_ == Answer::yes;
  lacks_tag_for_address_ = takes_address && is_impersonator_ == Answer::no;
  if (lacks_tag_for_address_ && is_known_to_conflate(address, name)) {
    throw LinkError(
        fmt::format("queue '{}' conflates, so without their routing keys the messages would replace each other; {}",
                    name, impersonator_advice(address)),
        true, AMQP_ACCESS_REFUSED);
  }
}

void Sender::publish_waiting() {
  if (!link_) return;
  AmqpLink& link = *link_;
  std::ignore = link.receive_raw();
  std::size_t unread_bytes = 0;
  while (!waiting_.empty() && unconfirmed_.size() < most_unconfirmed_ && (!outage_ || outage_.is_retry_due())) {
    const Ticket ticket = *waiting_.begin();
    const RawMessage& message = held_.at(ticket);
    if (!may_publish(message)) {
      // The broker would close the channel, and the confirms of earlier messages would be lost with it.
      if (!unconfirmed_.empty()) return;
      throw LinkError(fmt::format("a message has the user_id '{}'; {}", foreign_user_id(message, broker()).value_or(""),
                                  impersonator_advice(broker())),
                      true, AMQP_PRECONDITION_FAILED);
    }
    const Target::Publication publication = target_.publication_of(message, broker(), keeps_address_);
    const std::uint64_t number = link.publish_raw(publication.destination, message.body, publication.properties);
    unconfirmed_.emplace_hint(unconfirmed_.end(), number, Unconfirmed{ticket, failures_});
    waiting_.erase(ticket);
    unread_bytes += message.body.size() + publication.properties.size();
    if (unread_bytes < most_bytes_between_reads) continue;
    unread_bytes = 0;
    std::ignore = link.receive_raw();
  }
}

// What was published before the last failure says nothing about how things stand now.
void Sender::on_confirm(std::uint64_t number, bool is_refused) {
  const Unconfirmed sent = unconfirmed_.extract(number).mapped();
  const RawMessage& message = held_.at(sent.ticket);
  const bool is_since_last_failure = sent.failures == failures_;
  if (is_refused || sent.is_returned) {
    waiting_.insert(sent.ticket);
    if (!is_since_last_failure) return;
    if (is_refused)
      return fail(broker().host_and_port() + " refuses a message, as it does when a queue is full", false);
    return fail(fmt::format("no queue at {} takes a message with the key '{}'", broker().host_and_port(),
                            target_.publication_of(message, broker(), false).destination.routing_key),
                false);
  }
  held_bytes_ -= message.body.size();
  held_.erase(sent.ticket);
  arrived_.push_back(sent.ticket);
  if (!is_since_last_failure) return;
  outage_.end();
  ++most_unconfirmed_;
}

// A return does not say which publish it answers. Every message that it could be counts as returned, which may repeat
// one but loses none. In a queue's case that is all of them, since the queue has gone.
void Sender::on_return(const RawMessage& returned) {
  for (auto& [number, sent] : unconfirmed_) {
    const RawMessage& message = held_.at(sent.ticket);
    sent.is_returned |= target_.kind == Target::Kind::queue ||
                        (message.body == returned.body && (target_.key || message.routing_key == returned.routing_key));
  }
}

void Sender::fail(std::string cause, bool is_final) {
  ++failures_;
  most_unconfirmed_ = 1;
  outage_.begin(std::move(cause), is_final);
}

}  // namespace leveret::ctl
