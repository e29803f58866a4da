#pragma once

#include <functional>
#include <string_view>

#include "storage/store.h"

namespace leveret {

struct Binding;
class Destination;
class Exchange;
class Queue;
class VirtualHost;

// The stored topology. Each record is a field table, so that a later release can add to it. Whatever does not outlive
// a restart is passed over.
class Catalog {
 public:
  explicit Catalog(storage::Store& store) : store_(store) {}

  void add(const VirtualHost& host, const Exchange& exchange);
  void add(const VirtualHost& host, const Queue& queue);
  void add(const VirtualHost& host, Binding& binding);
  void remove(const Destination& destination);
  void remove(const Binding& binding);

  // Once this commit is synced, so is all the topology as it now stands.
  [[nodiscard]] storage::CommitNumber last_change() const { return last_change_; }

  using HostFinder = std::function<VirtualHost&(std::string_view name)>;
  // Restores exchanges with their kept messages, queues with their pages, and bindings. Throws storage::Error.
  void recover(const HostFinder& find_host);

 private:
  void put(const storage::Key& key, const VirtualHost& host, const auto& fill);
  void erase(const storage::Key& key);

  storage::Store& store_;
  storage::CommitNumber last_change_{};
};

}  // namespace leveret
