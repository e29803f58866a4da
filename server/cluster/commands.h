#pragma once

#include <functional>
#include <list>
#include <string>

#include "server/cluster/etcd.h"
#include "server/cluster/settings.h"
#include "server/cluster/status.h"

namespace leveret::cluster {

class Node;
struct Registration;

// What an operator can ask of a cluster. Every command acts through etcd, so any node can take it, leader or not.
// Each callback is called once, possibly before the command returns.
class Commands {
 public:
  struct Result {
    enum class Kind : std::uint8_t { done, not_found, refused, unavailable };

    Kind kind = Kind::done;
    std::string text;  // Why it was not done; or, for a dry run, what it would do.
  };
  using Callback = std::function<void(const Result&)>;

  explicit Commands(Node& node) : node_(node) {}

  [[nodiscard]] Status status() const;
  [[nodiscard]] const Settings& settings() const;

  // Moves the leadership to the named node, or to any in-sync follower if the name is empty.
  void switch_over(const std::string& to, const Callback& done);
  // Forgets a node that has stopped for good.
  void remove(const std::string& name, const Callback& done);
  // Makes the node's copy the cluster's data. A dry run changes nothing, and says what may be lost.
  void force_leader(const std::string& name, bool is_dry_run, const Callback& done);

  // Call this after each of the node's ticks.
  void tick();

 private:
  struct AwaitedLeader {
    std::string name;
    Term after;
    Milliseconds deadline;
    Callback done;
  };

  // Reads etcd, and then calls `act` with the named node's registration.
  void with_node(const std::string& name, const Callback& done, std::function<void(const Registration&)> act);
  // Calls `on_applied` if etcd applies the transaction, and otherwise tells `done` why not.
  void submit(Etcd::Transaction transaction, const Callback& done, std::function<void()> on_applied);
  [[nodiscard]] std::string describe_loss(const Registration& node) const;
  [[nodiscard]] Result etcd_failure() const;
  void await_leader(const std::string& name, Term after, Callback done);

  Node& node_;
  std::list<AwaitedLeader> awaited_;
};

}  // namespace leveret::cluster
