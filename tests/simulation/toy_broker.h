#pragma once

#include <deque>
#include <optional>

#include "storage/store.h"
#include "tests/simulation/checker.h"

namespace leveret::simulation {

// Uses the real store as the broker does, for one term: it acts on a request at once, and answers when the commit that
// was open then is safe.
class ToyBroker final : storage::SyncWaiter {
 public:
  ToyBroker(World& world, Checker& checker, Volume& volume, cluster::Term term, TimePoint now);

  [[nodiscard]] storage::Store& store() { return store_; }
  [[nodiscard]] cluster::Term term() const { return term_; }

  // Takes a random one of the requests that clients make.
  void take(const Checker::Request& request);

 private:
  struct Answer {
    Checker::Request request;
    storage::CommitNumber commit;
    Version seen = 0;
    std::optional<std::uint64_t> counter_set_to;
  };

  void on_sync() override;

  void append();
  void move_or_delete();
  [[nodiscard]] std::optional<std::uint64_t> compare_and_set();
  [[nodiscard]] storage::Key random_key();
  void put(const storage::Key& key, const std::string& value);
  void finish_change();

  World& world_;
  Checker& checker_;
  cluster::Term term_;
  storage::Store store_;
  Records records_;
  Version version_;
  unsigned extra_reads_;  // Per thousand requests, until faults end.
  std::deque<Answer> answers_;
};

}  // namespace leveret::simulation
