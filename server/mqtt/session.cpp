#include "server/mqtt/session.h"

#include "server/base/log.h"
#include "server/clients/publisher.h"
#include "server/mqtt/service.h"
#include "server/mqtt/topics.h"

namespace leveret::mqtt {

Session::Session(Service& service, const VirtualHost& host, std::string client_id, storage::Id id)
    : service_(service), id_(id), host_name_(host.name()), host_id_(host.id()), client_id_(std::move(client_id)) {}

VirtualHost* Session::host() const {
  VirtualHost* host = service_.broker().find_host(host_name_);
  return host != nullptr && host->id() == host_id_ && !host->is_being_removed() ? host : nullptr;
}

void Session::set_queue(Queue& queue) {
  queue_ = &queue;
  queue.add_watcher(*this);
}

void Session::join_share(const std::string& share, const SubscriptionOptions& options) {
  const auto [position, is_new] = shares_.try_emplace(share, options);
  if (is_new) service_.add_member(host_id_, share);
  if (std::exchange(position->second, options) != options || is_new) store();
}

bool Session::leave_share(const std::string& share) {
  if (shares_.erase(share) == 0) return false;
  service_.remove_member(host(), host_id_, share);
  store();
  return true;
}

void Session::attach(SessionClient& client, const User& user, std::uint32_t expiry_seconds, Will will) {
  client_ = &client;
  user_name_ = user.name;
  expiry_seconds_ = expiry_seconds;
  will_ = std::move(will);
  left_at_ = never;
  cancel();
  store();
}

// A stopping broker leaves the record as a crash would, so that the next broker publishes the will.
void Session::detach() {
  client_ = nullptr;
  if (service_.broker().is_stopping()) return;
  left_at_ = service_.broker().now();
  in_flight_.return_shared(queue_);
  if (end_time() > left_at_) store();
  catch_up();
}

TimePoint Session::end_time() const {
  if (!is_persistent() || queue_->is_being_removed()) return left_at_;
  return expiry_seconds_ == never_expires ? never : deadline_after(left_at_, std::chrono::seconds(expiry_seconds_));
}

TimePoint Session::will_time() const { return will_.message ? deadline_after(left_at_, will_.delay) : never; }

void Session::catch_up() {
  const Broker& broker = service_.broker();
  if (broker.is_stopping()) return;
  if (end_time() <= broker.now()) return end();
  if (will_time() <= broker.now()) {
    publish_will();
    store();
  }
  arm_timer();
}

void Session::arm_timer() { service_.broker().scheduler().timers().arm(*this, std::min(end_time(), will_time())); }

// The will goes after the queue, so that the session does not get its own. Removing a long queue takes many commits,
// and until the last the session stays, expired, so that a crash cannot leave part of it behind for good.
void Session::end() {
  in_flight_.clear();
  for (const auto& [share, options] : std::exchange(shares_, {})) service_.remove_member(host(), host_id_, share);
  if (queue_ != nullptr && !queue_->is_being_removed()) {
    if (queue_->exclusive_owner() != nullptr) queue_->disown();
    host_of(*queue_).remove_queue(*queue_);
  }
  publish_will();
  if (is_persistent()) {
    expiry_seconds_ = 0;
    return store();
  }
  erase_records();
  service_.forget(*this);
}

// The user's rights are checked again, since the will may be old.
void Session::publish_will() {
  const MessagePtr message = std::exchange(will_, {}).message;
  if (!message) return;
  VirtualHost* own_host = host();
  const std::shared_ptr<User> user = service_.broker().users().find(user_name_);
  if (own_host == nullptr) return;
  if (!user || !user->permissions.contains(host_name_))
    return log::peer_warning("dropping the will of MQTT client '{}': its user has no permissions left", client_id_);
  const HostAccess access(*own_host, user, user->permissions.at(host_name_), nullptr, word_of(client_id_));
  Exchange* exchange = nullptr;
  protocol::MaybeError error = access.find_exchange_to_publish(message->exchange(), exchange);
  if (!error) {
    own_host->traffic().add(Traffic::publish, service_.broker().now());
    if (publish_to(*exchange, message, {&access}).invalid) error = own_host->router().error();
  }
  if (error) log::peer_warning("dropping the will of MQTT client '{}': {}", client_id_, error->cause());
}

void Session::on_queue_destroyed() {
  in_flight_.return_shared(queue_);
  in_flight_.clear();
  queue_ = nullptr;
  if (client_ == nullptr) return arm_timer();
  client_->close_soon({Reason::administrative_action, "the session's queue was deleted"});
}

}  // namespace leveret::mqtt
