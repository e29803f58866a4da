#pragma once

#include <string_view>

#include "server/paging/kept_message.h"

namespace leveret {

// Orders a MessageMap's messages by key, rank and deadline. Each query returns null if there is no such message.
class KeptOrders {
 public:
  // An order has only the messages that are put, or given a rank, after it is enabled. Keys must be kept in order from
  // the start. Deadlines always are.
  void keep_keys_in_order() { orders_keys_ = true; }
  void keep_ranks_in_order() { orders_ranks_ = true; }

  [[nodiscard]] const KeptMessage* first_key_from(std::string_view key) const {
    return at(keys_, keys_.lower_bound(
                         key, [](const Links& left, std::string_view right) { return left.owner.key() < right; }));
  }
  [[nodiscard]] const KeptMessage* next_key(const KeptMessage& entry) const {
    return at(keys_, std::next(keys_.iterator_to(*entry.links_)));
  }
  [[nodiscard]] const KeptMessage* lowest_rank() const { return at(ranks_, ranks_.begin()); }
  [[nodiscard]] const KeptMessage* first_rank_from(std::uint64_t rank) const {
    return at(ranks_,
              ranks_.lower_bound(rank, [](const Links& left, std::uint64_t right) { return left.rank < right; }));
  }
  [[nodiscard]] const KeptMessage* next_rank(const KeptMessage& entry) const {
    return at(ranks_, std::next(ranks_.iterator_to(*entry.links_)));
  }
  [[nodiscard]] const KeptMessage* earliest_deadline() const { return at(deadlines_, deadlines_.begin()); }

  // Removes the entry from the rank and deadline orders until its key is next put.
  static void set_aside(const KeptMessage& entry) {
    entry.links_->SetHook<KeptMessage::ByRank>::unlink();
    entry.links_->SetHook<KeptMessage::ByDeadline>::unlink();
  }

 private:
  friend class MessageMap;
  using Links = KeptMessage::Links;

  struct KeyOrder {
    bool operator()(const Links& left, const Links& right) const { return left.owner.key() < right.owner.key(); }
  };
  template <auto member>
  struct OrderOf {
    bool operator()(const Links& left, const Links& right) const { return left.*member < right.*member; }
  };

  static const KeptMessage* at(const auto& set, const auto& position) {
    return position != set.end() ? &position->owner : nullptr;
  }

  void swap_members(KeptOrders& other) {
    keys_.swap(other.keys_);
    ranks_.swap(other.ranks_);
    deadlines_.swap(other.deadlines_);
  }

  void stamp(KeptMessage& entry, const Stamp& stamp) {
    entry.revision_ = stamp.revision;
    const bool has_details = orders_ranks_ || stamp.deadline != never || stamp.attempts > 0 || stamp.transient;
    if (!entry.links_) {
      if (!has_details && !orders_keys_) return;
      entry.links_ = std::make_unique<Links>(entry);
      if (orders_keys_) keys_.insert(keys_.end(), *entry.links_);
    }
    Links& links = *entry.links_;
    if (std::exchange(links.rank, stamp.rank) != stamp.rank) links.SetHook<KeptMessage::ByRank>::unlink();
    if (orders_ranks_ && entry.is_set_aside()) ranks_.insert(ranks_.end(), links);
    links.SetHook<KeptMessage::ByDeadline>::unlink();
    links.deadline = stamp.deadline;
    if (stamp.deadline != never) deadlines_.insert(deadlines_.end(), links);
    links.attempts = stamp.attempts;
    links.transient = stamp.transient;
  }

  bool orders_keys_ = false;
  bool orders_ranks_ = false;
  OrderedSet<Links, KeptMessage::ByKey, KeyOrder> keys_;
  OrderedSet<Links, KeptMessage::ByRank, OrderOf<&Links::rank>> ranks_;
  OrderedSet<Links, KeptMessage::ByDeadline, OrderOf<&Links::deadline>> deadlines_;
};

}  // namespace leveret
