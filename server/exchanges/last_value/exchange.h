#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <deque>

#include "server/exchanges/direct.h"
#include "server/exchanges/last_value/messages.h"
#include "server/exchanges/last_value/settings.h"
#include "server/exchanges/last_value/snapshot.h"
#include "server/exchanges/topic.h"

namespace leveret {

// Keeps each key's last message, and gives it to each new binding that matches the key; see docs/last-values.md.
// A binding of one key is made and its value sent in one step of the broker thread, so no update can fall between them.
// A pattern's binding has a Snapshot until it is finished.
class LastValueExchange final : public ExchangeType {
 public:
  explicit LastValueExchange(ExchangeHost& host);

  void bind(const Binding& binding) override;
  void unbind(const Binding& binding) override;
  void route(std::string_view key, const Message&, Matches& out) const override { match(key, out); }

  [[nodiscard]] protocol::MaybeError check_declaration() const override;
  [[nodiscard]] protocol::MaybeError check_redeclaration(protocol::TableView arguments) const override;
  [[nodiscard]] protocol::MaybeError check_binding(std::string_view key, protocol::TableView arguments) const override;
  [[nodiscard]] bool keeps_binding(protocol::TableView arguments) const override;
  [[nodiscard]] bool on_new_binding(const Binding& binding) override;
  void on_repeated_binding(const Binding& binding) override { mark_end(binding); }
  [[nodiscard]] bool keeps_values() const override { return true; }
  [[nodiscard]] MessagePtr deletion_of(std::string_view key) const override {
    return last_value::removal_notice(host_.name(), key, "deleted");
  }
  void on_arrival(Arrival& arrival) override;
  void on_follow_up() override;
  void on_wake() override;

 private:
  [[nodiscard]] bool is_pattern(const Binding& binding) const {
    return settings_.matches_topics && last_value::has_wildcard(binding.key);
  }
  void match(std::string_view key, Matches& out) const {
    keys_.match(key, out);
    if (pattern_count_ > 0) patterns_.match(key, out);
  }
  // Returns null if the key is absent, or if its value has expired and is not yet removed.
  [[nodiscard]] const KeptMessage* find(std::string_view key) const;
  [[nodiscard]] std::uint64_t shown(std::uint64_t revision) const { return settings_.shows_revisions ? revision : 0; }

  [[nodiscard]] bool refuse_too_many_matches(Arrival& arrival);
  [[nodiscard]] protocol::MaybeError merge(Arrival& arrival);
  void put(std::string_view key, const MessagePtr& value, std::uint64_t revision, Arrival& arrival);
  void erase(std::string_view key, Arrival& arrival);
  // Adds what subscribers need to the message: its conflation key and its revision.
  void label(Arrival& arrival, std::optional<std::string_view> followed_key, std::uint64_t revision) const;
  [[nodiscard]] bool renews(std::string_view key, const Message& value, Stamp stamp);
  const KeptMessage& store(std::string_view key, const MessagePtr& value, const Stamp& stamp);
  void add_subscribers(std::string_view key, const KeptMessage* entry, bool erases, Arrival& arrival);

  [[nodiscard]] MessagePtr replay(const KeptMessage& entry) const;
  [[nodiscard]] bool advance(const Binding& binding, last_value::Snapshot& snapshot, Slice& slice);
  void advance_snapshots();
  void mark_end(const Binding& binding);

  [[nodiscard]] bool is_over_limit() const {
    return values_.size() > settings_.max_keys || values_.body_bytes() > settings_.max_bytes;
  }
  void remove(const KeptMessage& entry, std::string_view reason);

  ExchangeHost& host_;
  MessageMap& values_;
  const last_value::Settings settings_;
  DirectExchange keys_;
  TopicExchange patterns_;
  std::size_t pattern_count_ = 0;
  boost::unordered_flat_map<const Binding*, std::unique_ptr<last_value::Snapshot>> snapshots_;
  std::deque<const Binding*> snapshot_queue_;  // The bindings in `snapshots_`, in the order in which they advance.
  Matches scratch_;
};

}  // namespace leveret
