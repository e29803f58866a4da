#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace leveret::cluster {

// The part of etcd's API that a cluster uses. Each call is answered exactly once, later, and within a bounded time. A
// call that has failed may have been applied, and may even be applied afterwards.
class Etcd {
 public:
  using Revision = std::uint64_t;
  enum class LeaseId : std::int64_t {};

  struct Transaction {
    // Both revisions of a key that does not exist are zero.
    struct Condition {
      enum class Field : std::uint8_t { created, modified };

      std::string key;
      Field field;
      Revision equals;
    };
    struct Put {
      std::string key;
      std::string value;
      LeaseId lease{};
    };

    std::vector<Condition> conditions;
    std::vector<Put> puts;
    std::vector<std::string> erasures;
  };

  struct Entry {
    std::string key;
    std::string value;
    Revision created = 0;
    Revision modified = 0;
    LeaseId lease{};
  };

  struct Outcome {
    bool was_applied = false;
    Revision revision = 0;
    std::vector<Entry> entries;  // All of the cluster's keys, in order, as the transaction left them.
  };

  template <typename T>
  struct Answer {
    std::optional<T> value;
    std::string failure;  // Why there is no value.
  };
  template <typename T>
  using Callback = std::function<void(const Answer<T>&)>;

  // Keys are relative to the cluster's prefix. A transaction with no changes is a linearizable read.
  virtual void execute(const Transaction& transaction, Callback<Outcome> done) = 0;
  virtual void grant_lease(std::chrono::seconds time, Callback<LeaseId> done) = 0;
  // The answer is false if the lease has expired.
  virtual void renew_lease(LeaseId lease, Callback<bool> done) = 0;

 protected:
  ~Etcd() = default;
};

}  // namespace leveret::cluster
