#pragma once

#include <limits>
#include <string>

#include "storage/store.h"

namespace leveret {

struct Binding;
class Broker;
class Destination;
class Exchange;
struct Policy;
class Queue;
struct Parameter;
struct User;
class Users;
class VirtualHost;

// The stored users and topology. Each record is a field table, so that a later release can add to it. Exchanges, queues
// and bindings that do not outlive a restart are ignored.
class Catalog {
 public:
  explicit Catalog(storage::Store& store) : store_(store) {}

  // Adding a user, virtual host, policy, queue or parameter replaces its earlier record. A new user gets an id.
  void add(User& user);
  void add(const Parameter& parameter);
  void add(const VirtualHost& host);
  void add(const VirtualHost& host, const Policy& policy);

  void add(const VirtualHost& host, const Exchange& exchange);
  void add(const VirtualHost& host, const Queue& queue);
  void add(const VirtualHost& host, Binding& binding);
  void remove(const Destination& destination);
  void remove(const Binding& binding);
  void remove(const Policy& policy);
  void remove(const Parameter& parameter);
  void remove(const User& user);
  void remove(const VirtualHost& host);

  // The secret that signs what the broker hands out and later checks. It is empty until make_signing_key() is called.
  [[nodiscard]] const std::string& signing_key() const { return signing_key_; }
  // Does nothing if a key exists already.
  void make_signing_key();

  // Returns the commit of the latest change. Once it is synced, all the current topology is durable.
  [[nodiscard]] storage::CommitNumber last_change() const { return last_change_; }
  // Returns a commit after which the exchange, queue or binding with this id is durable. An old one waits for no newer
  // one, so consumers can still start while a cluster has too few copies.
  [[nodiscard]] storage::CommitNumber last_change_to(storage::Id id) const {
    return id >= lowest_unsynced_id_ ? last_change_ : storage::CommitNumber{};
  }

  // Restores the users and topology, with exchanges' kept messages and queues' pages. Throws storage::Error.
  void recover(Broker& broker);
  // These two read one record of Space::user, and need no broker. They throw storage::Error.
  static void restore_user(Users& users, const storage::Key& key, std::string_view bytes);
  [[nodiscard]] static std::string name_of_user(const storage::Key& key, std::string_view bytes);

 private:
  static constexpr storage::Id no_id = std::numeric_limits<storage::Id>::max();

  void put(const storage::Key& key, const auto& fill);
  void put(const storage::Key& key, const VirtualHost& host, const auto& fill);
  void erase(const storage::Key& key);
  void note_change();

  storage::Store& store_;
  std::string signing_key_;
  storage::CommitNumber last_change_{};
  storage::Id lowest_unsynced_id_ = no_id;
};

}  // namespace leveret
