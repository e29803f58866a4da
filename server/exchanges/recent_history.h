#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <string>

#include "server/exchanges/binding_list.h"

namespace leveret {

// A fanout that keeps its last few messages, and gives them to each new binding first.
class RecentHistoryExchange final : public ExchangeType {
 public:
  explicit RecentHistoryExchange(ExchangeHost& host)
      : host_(host),
        recent_(host.kept_messages()),
        length_(host.arguments()[length_argument].as_integer().value_or(default_length)) {
    recent_.orders().keep_ranks_in_order();
  }

  void bind(const Binding& binding) override { live_.add(binding); }
  void unbind(const Binding& binding) override {
    if (replays_.erase(&binding) == 0) live_.remove(binding);
  }
  void route(std::string_view, const Message&, Matches& out) const override { live_.append_to(out); }

  [[nodiscard]] protocol::MaybeError check_declaration() const override {
    const auto length = host_.arguments().find(length_argument);
    if (!length || length->as_integer() > 0) return std::nullopt;
    return refuse(protocol::ReplyCode::precondition_failed, "Invalid argument, '{}' must be a positive integer, for {}",
                  length_argument, host_.subject());
  }

  void on_arrival(Arrival& arrival) override {
    live_.append_to(arrival.matches);
    const protocol::TableView headers = protocol::Properties::of(arrival.message->properties()).headers();
    if (headers["x-recent-history-no-store"].as_boolean() == true) return;
    const std::uint64_t rank = recent_.next_revision();
    recent_.put(std::to_string(rank), arrival.message, {.rank = rank, .transient = !arrival.message->persistent()});
    if (std::ssize(recent_) > length_) recent_.erase(*recent_.orders().lowest_rank());
  }

  // A binding gets no live message until its replay has caught up with them.
  [[nodiscard]] bool on_new_binding(const Binding& binding) override {
    Replay replay;
    if (Slice slice = host_.start_slice(); advance(binding, replay, slice)) return true;
    live_.remove(binding);
    replays_.emplace(&binding, replay);
    host_.wake_by(host_.now());
    return false;
  }

  void on_wake() override {
    for (Slice slice = host_.start_slice(); !replays_.empty();) {
      const Binding& binding = *replays_.begin()->first;
      if (!advance(binding, replays_.begin()->second, slice)) return host_.wake_by(host_.now());
      replays_.erase(&binding);
      live_.add(binding);
      host_.finish(binding);
    }
  }

 private:
  static constexpr std::string_view length_argument = "x-recent-history-length";
  static constexpr std::int64_t default_length = 20;

  struct Replay {
    std::uint64_t next_rank = 0;
    std::int64_t sent = 0;
  };

  // Returns false if the slice ended first. Two exchanges that replay into each other would never catch up, so a replay
  // that has sent twice the length does not pause again.
  bool advance(const Binding& binding, Replay& replay, Slice& slice) {
    while (const KeptMessage* entry = recent_.orders().first_rank_from(replay.next_rank)) {
      if (!slice.take_step() && replay.sent / 2 < length_) return false;
      replay = {entry->stamp().rank + 1, replay.sent + 1};
      host_.send(binding, recent_.message(*entry));
    }
    return true;
  }

  ExchangeHost& host_;
  MessageMap& recent_;
  std::int64_t length_;
  BindingList live_;
  boost::unordered_flat_map<const Binding*, Replay> replays_;  // For the bindings that are not yet live.
};

}  // namespace leveret
