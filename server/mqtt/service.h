#pragma once

#include <map>
#include <memory>
#include <string>

#include "server/access/login_throttle.h"
#include "server/broker/broker.h"
#include "server/clients/connection_registry.h"
#include "server/mqtt/messages.h"
#include "server/mqtt/outbox.h"
#include "server/mqtt/session.h"

namespace leveret::mqtt {

// What one broker's MQTT connections share, and the sessions that outlast them. It exists only while MQTT is on.
class Service {
 public:
  struct Settings {
    std::string exchange;
    std::string anonymous_user;  // Empty if every client must give a name.
    ConnectionRegistry& connections;
    LoginThrottle& logins;
  };

  // Recovers the stored sessions.
  Service(Broker& broker, Settings settings);

  [[nodiscard]] Broker& broker() const { return broker_; }
  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] const MessageMaker& maker() const { return maker_; }
  [[nodiscard]] Translator& translator() { return translator_; }
  [[nodiscard]] Outbox::Pool& buffers() { return buffers_; }
  // Room to build a delivery's properties in, so that no connection needs its own.
  [[nodiscard]] protocol::Buffer& scratch() { return scratch_; }

  // Returns the exchange whose keys are topics, and declares it if it is missing.
  Exchange& exchange_in(VirtualHost& host) const;

  [[nodiscard]] Session* find(const VirtualHost& host, const std::string& client_id) const;
  // Requires that the client has no session.
  Session& add(const VirtualHost& host, const std::string& client_id) {
    return add(host, client_id, broker_.store().next_id());
  }
  // Destroys the session.
  void forget(const Session& session) { sessions_.erase({session.host_id(), session.client_id()}); }

  // A shared subscription's queue is removed with its last member. `host` is null if it has gone.
  void add_member(storage::Id host_id, const std::string& share) { ++members_[{host_id, share}]; }
  void remove_member(VirtualHost* host, storage::Id host_id, const std::string& share);

  // Puts the messages in flight back, so that they count as redelivered. Requires that every connection is closed.
  void stop();

 private:
  using NameInHost = std::pair<storage::Id, std::string>;

  Session& add(const VirtualHost& host, const std::string& client_id, storage::Id id);
  // Returns null if the session is not kept.
  Session* restore(storage::Id id, protocol::TableView record);
  void remove_shares_without_members(VirtualHost& host);

  Broker& broker_;
  Settings settings_;
  MessageMaker maker_;
  Translator translator_;
  Outbox::Pool buffers_;
  protocol::Buffer scratch_;
  std::map<NameInHost, std::unique_ptr<Session>> sessions_;
  std::map<NameInHost, std::size_t> members_;
};

}  // namespace leveret::mqtt
