#pragma once

#include <optional>

#include "server/exchanges/last_value/cache.h"
#include "server/exchanges/last_value/messages.h"
#include "server/exchanges/last_value/subscribers.h"

namespace leveret {

// Keeps each key's last message, and gives it to each new binding that matches the key; see docs/last-values.md. This
// class applies updates. The Cache keeps their results, and the Subscribers decide who is sent what.
class LastValueExchange final : public ExchangeType {
 public:
  explicit LastValueExchange(ExchangeHost& host) : host_(host), cache_(host), subscribers_(host, cache_) {}

  void bind(const Binding& binding) override { subscribers_.bind(binding); }
  void unbind(const Binding& binding) override { subscribers_.unbind(binding); }
  void route(std::string_view key, const Message&, Matches& out) const override { subscribers_.match(key, out); }

  [[nodiscard]] protocol::MaybeError check_declaration() const override;
  [[nodiscard]] protocol::MaybeError check_redeclaration(protocol::TableView arguments) const override;
  [[nodiscard]] protocol::MaybeError check_binding(std::string_view key, protocol::TableView arguments) const override;
  [[nodiscard]] protocol::MaybeError check_client_binding(std::string_view key,
                                                          protocol::TableView arguments) const override;
  [[nodiscard]] bool keeps_binding(protocol::TableView arguments) const override;
  [[nodiscard]] bool on_new_binding(const Binding& binding) override { return subscribers_.start(binding); }
  void on_repeated_binding(const Binding& binding) override { subscribers_.mark_end(binding); }
  void on_arrival(Arrival& arrival) override;

  [[nodiscard]] bool has_topic_keys() const override { return true; }
  [[nodiscard]] bool matches_patterns() const override { return cache_.declared().matches_topics; }
  [[nodiscard]] bool only_removes(const Message& message) const override;
  [[nodiscard]] bool only_routes(const Message& message) const override;
  [[nodiscard]] bool keeps_values() const override { return true; }
  [[nodiscard]] UpdateCounts update_counts() const override { return counts_; }
  [[nodiscard]] MessagePtr deletion_of(std::string_view key) const override {
    return last_value::removal_notice(host_.name(), key, "deleted");
  }
  [[nodiscard]] std::vector<KeyChange> changes_of(std::string_view key) override;
  [[nodiscard]] MessagePtr message_of(std::string_view key, const KeyChange& change) override;

  void on_recovered() override { cache_.recover(); }
  void on_policy_change() override;
  void on_follow_up() override;
  void on_wake() override;

 private:
  // Returns false if the update is refused, and says why in `arrival`.
  [[nodiscard]] bool prepare(Arrival& arrival, last_value::Request& request);
  [[nodiscard]] bool refuse_too_many_matches(Arrival& arrival);
  [[nodiscard]] protocol::MaybeError merge(Arrival& arrival);
  [[nodiscard]] protocol::MaybeError increment(Arrival& arrival);
  void update(Arrival& arrival, const last_value::Request& request);
  // Both return whether the key has changed.
  bool put(std::string_view key, const MessagePtr& value, std::uint64_t revision, Arrival& arrival);
  bool erase(std::string_view key, const MessagePtr& deletion, std::uint64_t revision, Arrival& arrival);
  void pass(Arrival& arrival);
  // Adds what subscribers need to the message: its conflation key and its revision.
  void label(Arrival& arrival, std::optional<std::string_view> followed_key, std::uint64_t revision) const;
  void finish_many_keys(Arrival& arrival, std::uint64_t revision);
  // `revision` is zero unless the update has changed its routing key.
  void reply(Arrival& arrival, const last_value::Request& request, std::uint64_t revision);
  void remove(const KeptMessage& value, bool is_evicted);

  ExchangeHost& host_;
  last_value::Cache cache_;
  last_value::Subscribers subscribers_;
  // Whether the deletion that is arriving is this exchange's own, and whether it is an eviction.
  bool is_removing_ = false;
  bool is_evicting_ = false;
  Matches scratch_;
  std::vector<std::size_t> match_ends_;  // For each key of an update that has several, the matches so far.
  UpdateCounts counts_;
};

}  // namespace leveret
