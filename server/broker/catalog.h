#pragma once

#include "storage/store.h"

namespace leveret {

struct Binding;
class Broker;
class Destination;
class Exchange;
struct Policy;
class Queue;
struct UnusedDefinition;
struct User;
class VirtualHost;

// The stored users and topology. Each record is a field table, so that a later release can add to it. Whatever does not
// outlive a restart is passed over.
class Catalog {
 public:
  explicit Catalog(storage::Store& store) : store_(store) {}

  // Those for users, virtual hosts, policies, queues and unused definitions also replace an earlier record. A user who
  // is new is given an id.
  void add(User& user);
  void add(const UnusedDefinition& definition);
  void add(const VirtualHost& host);
  void add(const VirtualHost& host, const Policy& policy);

  void add(const VirtualHost& host, const Exchange& exchange);
  void add(const VirtualHost& host, const Queue& queue);
  void add(const VirtualHost& host, Binding& binding);
  void remove(const Destination& destination);
  void remove(const Binding& binding);
  void remove(const Policy& policy);
  void remove(const UnusedDefinition& definition);
  void remove(const User& user);
  void remove(const VirtualHost& host);

  // Once this commit is synced, so is all the topology as it now stands.
  [[nodiscard]] storage::CommitNumber last_change() const { return last_change_; }

  // Restores all of it, with exchanges' kept messages and queues' pages. Throws storage::Error.
  void recover(Broker& broker);

 private:
  void recover_users(Broker& broker);
  void put(const storage::Key& key, const auto& fill);
  void put(const storage::Key& key, const VirtualHost& host, const auto& fill);
  void erase(const storage::Key& key);

  storage::Store& store_;
  storage::CommitNumber last_change_{};
};

}  // namespace leveret
