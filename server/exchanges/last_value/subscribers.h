#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "server/exchanges/direct.h"
#include "server/exchanges/last_value/cache.h"
#include "server/exchanges/last_value/snapshot.h"
#include "server/exchanges/topic.h"

namespace leveret::last_value {

// A cache's bindings, and what each new one is sent before its live updates. A binding of one key is made and its value
// sent in one step of the broker thread, so no update can fall between them. A binding that has a pattern or asks for a
// history has a Snapshot until it is finished.
class Subscribers {
 public:
  Subscribers(ExchangeHost& host, Cache& cache) : host_(host), cache_(cache) {}

  void bind(const Binding& binding);
  void unbind(const Binding& binding);
  void match(std::string_view key, Matches& out) const {
    keys_.match(key, out);
    if (pattern_count_ > 0) patterns_.match(key, out);
  }

  // Returns false if the binding's snapshot has yet to finish.
  [[nodiscard]] bool start(const Binding& binding);
  void advance_snapshots();
  void mark_end(const Binding& binding);

  // Adds the bindings that are to get a change of the key now. `value` is the new value, or the one to be erased.
  void add_matches(std::string_view key, const KeptMessage* value, bool erases, Arrival& arrival) {
    if (running_.empty()) return match(key, arrival.matches);
    add_matches_amid_snapshots(key, value, erases, arrival);
  }
  // Must be called when a key that had no value gets one, before add_matches().
  void note_new_key(std::string_view key, const KeptMessage& value);
  // Adds the bindings that are to get a message which changes nothing.
  void add_matches_of_passing(std::string_view key, Arrival& arrival);
  // Gives each conflating queue an update with several keys under the first of them that the queue follows. Each key's
  // matches end at its entry of `match_ends`.
  static void substitute_by_key(Arrival& arrival, std::span<const std::size_t> match_ends,
                                const std::function<MessagePtr(std::string_view key)>& under_key);
  // A queue gets one copy of an update that has several keys. So a binding that wants values is taken out of its
  // matches, and is sent each key's state by send_each_key(), which must follow in the same operation.
  void postpone_each_key(Arrival& arrival);
  void send_each_key();
  // One of these must be called before the cache forgets a deletion, or all of them, that a snapshot may still need.
  void send_before_forgetting(const KeptMessage& deletion);
  void reset_resuming();

 private:
  // A key whose history is being sent. It gets no live update until that is done.
  struct KeyHistory {
    std::string key;
    History::Walk walk;
  };

  struct Running {
    Snapshot snapshot;
    // A read gets no live updates, so its end marker has the revision at which it began.
    std::uint64_t revision = 0;
    std::optional<KeyHistory> current{};

    [[nodiscard]] bool is_sending(std::string_view key) const { return current && current->key == key; }
  };

  [[nodiscard]] bool is_pattern(const Binding& binding) const {
    return cache_.declared().matches_topics && has_wildcard(binding.key);
  }
  [[nodiscard]] bool can_resume(std::uint64_t revision, bool has_later_updates) const;
  void add_matches_amid_snapshots(std::string_view key, const KeptMessage* value, bool erases, Arrival& arrival);
  [[nodiscard]] bool owes_value(const Binding& binding, std::string_view key) const;
  [[nodiscard]] bool advance(const Binding& binding, Running& running, Slice& slice);
  // Returns false if the slice ended first.
  [[nodiscard]] bool send_history(const Binding& binding, KeyHistory& current, Slice& slice);
  [[nodiscard]] bool is_shown(KeyState state, const Selection& selection) const;
  void send_past(const Binding& binding, std::string_view key, const KeyChange& change);
  void send_present(const Binding& binding, KeyState state);
  [[nodiscard]] MessagePtr replay(std::string_view key, const Message& message, const KeyChange& change) const;

  ExchangeHost& host_;
  Cache& cache_;
  DirectExchange keys_;
  TopicExchange patterns_;
  std::size_t pattern_count_ = 0;
  boost::unordered_flat_map<const Binding*, std::unique_ptr<Running>> running_;
  std::deque<const Binding*> turns_;     // Bindings in `running_`, in the order in which they advance.
  std::vector<const Binding*> waiting_;  // The rest of `running_`, whose destinations are backed up.
  std::vector<std::string> postponed_keys_;
  Matches scratch_;
};

}  // namespace leveret::last_value
