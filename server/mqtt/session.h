#pragma once

#include <boost/unordered/unordered_flat_set.hpp>
#include <chrono>
#include <map>
#include <string>

#include "server/access/users.h"
#include "server/broker/virtual_host.h"
#include "server/mqtt/codec/packets.h"
#include "server/mqtt/in_flight.h"

namespace leveret::mqtt {

class Service;

// The connection that a session is attached to.
class SessionClient {
 public:
  // Closes the connection, which detaches the session before this returns.
  virtual void close(const Failure& why) = 0;
  // Like close(), for when the broker is in the middle of something.
  virtual void close_soon(Failure why) = 0;

 protected:
  ~SessionClient() = default;
};

struct Will {
  MessagePtr message;  // Null if there is no will.
  std::chrono::seconds delay{};
};

// What lasts from one of a client's connections to the next. Its messages and subscriptions are its queue and that
// queue's bindings. The rest is here, and is stored if the queue is durable or there is a will; session_record.cpp has
// the records. A session that outlasts its connection always has a durable queue, and ends with it.
class Session final : private Timer, private QueueWatcher, private storage::CommitContributor {
 public:
  static constexpr std::uint32_t never_expires = UINT32_MAX;

  // By "GROUP/FILTER".
  using Shares = std::map<std::string, SubscriptionOptions, std::less<>>;

  Session(Service& service, const VirtualHost& host, std::string client_id, storage::Id id);

  [[nodiscard]] const std::string& client_id() const { return client_id_; }
  [[nodiscard]] const std::string& user_name() const { return user_name_; }
  [[nodiscard]] storage::Id host_id() const { return host_id_; }
  [[nodiscard]] SessionClient* client() const { return client_; }
  [[nodiscard]] Queue* queue() const { return queue_; }
  // Whether subscriptions and packet identifiers must survive a crash.
  [[nodiscard]] bool is_persistent() const { return queue_ != nullptr && queue_->is_stored(); }
  [[nodiscard]] bool is_stored() const { return is_stored_; }
  [[nodiscard]] const Shares& shares() const { return shares_; }
  [[nodiscard]] InFlight& in_flight() { return in_flight_; }
  // The QoS 2 messages that the client has published and not released.
  [[nodiscard]] boost::unordered_flat_set<PacketId>& received() { return received_; }
  // Call this after a change to the QoS 2 identifiers in either of those two, to have it in the open commit.
  void note_identifiers_changed();

  // Requires that the session has no queue.
  void set_queue(Queue& queue);
  void join_share(const std::string& share, const SubscriptionOptions& options);
  // Returns false if the session is not a member.
  bool leave_share(const std::string& share);

  // Cancels a will that is waiting for its delay.
  void attach(SessionClient& client, const User& user, std::uint32_t expiry_seconds, Will will);
  // These two take what a DISCONNECT says, and must be followed by detach().
  void set_expiry(std::uint32_t seconds) { expiry_seconds_ = seconds; }
  void discard_will() { will_ = {}; }
  // These three may destroy the session. catch_up() does what has become due while no client is attached.
  void detach();
  void catch_up();
  void end();

  // Recovery calls restore() with each record, and then arm_timer(). The first returns false if the session has no
  // use any more.
  [[nodiscard]] bool restore(const VirtualHost& host, protocol::TableView record);
  void restore_identifiers(std::string_view record);
  void arm_timer();
  void erase_records();

 private:
  [[nodiscard]] VirtualHost* host() const;
  [[nodiscard]] TimePoint end_time() const;
  [[nodiscard]] TimePoint will_time() const;
  void publish_will();
  void store();
  void write_deferred() override;
  void on_queue_destroyed() override;
  void on_due(TimePoint) override { catch_up(); }

  Service& service_;
  storage::Id id_;
  // A session that has only a will does not learn of its virtual host's end, so it looks the host up.
  std::string host_name_;
  storage::Id host_id_;
  std::string client_id_;
  std::string user_name_;
  SessionClient* client_ = nullptr;
  Queue* queue_ = nullptr;
  Will will_;
  Shares shares_;
  InFlight in_flight_;
  boost::unordered_flat_set<PacketId> received_;
  TimePoint left_at_ = never;  // It is `never` while a client is attached.
  std::uint32_t expiry_seconds_ = 0;
  bool is_stored_ = false;
  bool has_stored_identifiers_ = false;
};

}  // namespace leveret::mqtt
