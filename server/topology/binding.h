#pragma once

#include <cstdint>
#include <string>

#include "protocol/field_writer.h"
#include "server/base/intrusive.h"
#include "storage/key.h"

namespace leveret {

class Destination;
class Exchange;

class BindingWaiter : public ListHook<BindingWaiter> {
 public:
  // Called when the binding is finished or removed.
  virtual void on_binding_done() = 0;

 protected:
  ~BindingWaiter() = default;
};

struct Binding : SetHook<Destination>, SetHook<Exchange> {
  Binding(Exchange& from, Destination& to, std::string_view binding_key, protocol::TableView table)
      : source(from), destination(to), key(binding_key), arguments(protocol::Table::sorted(table)) {}

  Exchange& source;
  Destination& destination;
  std::string key;
  protocol::Table arguments;
  std::uint64_t serial = 0;          // Rises with each binding made, so that a listing can pause and go on.
  storage::Id stored_as = 0;         // Zero unless both ends are durable.
  mutable std::size_t position = 0;  // The exchange type may keep the binding's index here, as BindingList does.
  bool is_kept = true;               // If false, the binding is a one-off request, and never counts as a duplicate.
  bool is_finished = true;           // An unfinished binding is not stored.
  List<BindingWaiter> waiters;
};

struct MadeEarlier {
  bool operator()(const Binding& left, const Binding& right) const { return left.serial < right.serial; }
  bool operator()(std::uint64_t serial, const Binding& right) const { return serial < right.serial; }
};
using InboundBindings = OrderedSet<Binding, Destination, MadeEarlier>;
using OutboundBindings = OrderedSet<Binding, Exchange, MadeEarlier>;

struct ByName;

// What a binding leads to: a queue or an exchange.
class Destination : public SetHook<ByName> {
 public:
  enum class Kind : std::uint8_t { queue, exchange };

  Destination(const Destination&) = delete;
  Destination& operator=(const Destination&) = delete;

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] storage::Id id() const { return id_; }
  [[nodiscard]] virtual const std::string& name() const = 0;
  // Returns whether a message may overtake earlier ones here, by replacing one that has its key.
  [[nodiscard]] virtual bool conflates() const { return false; }
  // Returns whether that could happen here or further on.
  [[nodiscard]] bool may_conflate() const { return kind_ == Kind::exchange || conflates(); }
  // Returns whether a snapshot should send nothing more here for now.
  [[nodiscard]] virtual bool is_backed_up() const { return false; }
  // Returns whether the destination survives a restart.
  [[nodiscard]] bool is_stored() const { return stored_; }
  [[nodiscard]] InboundBindings& inbound_bindings() { return inbound_; }
  // Returns whether a job is removing the destination. A removal cannot be cancelled.
  [[nodiscard]] bool is_being_removed() const { return being_removed_; }
  void mark_being_removed() { being_removed_ = true; }

  // Returns true only for the first call in each routing pass, which gives one copy per queue and ends exchange cycles.
  [[nodiscard]] bool visit(std::uint64_t pass) { return std::exchange(last_pass_, pass) != pass; }

 protected:
  Destination(Kind kind, storage::Id id, bool stored) : kind_(kind), stored_(stored), id_(id) {}
  ~Destination() = default;

 private:
  Kind kind_;
  bool stored_;
  bool being_removed_ = false;
  storage::Id id_;
  std::uint64_t last_pass_ = 0;
  InboundBindings inbound_;
};

}  // namespace leveret
