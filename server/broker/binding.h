#pragma once

#include <cstdint>
#include <string>

#include "protocol/field_writer.h"
#include "server/broker/intrusive.h"
#include "storage/key.h"

namespace leveret {

class Destination;
class Exchange;

class BindingWaiter : public ListHook<BindingWaiter> {
 public:
  // The binding is finished, or has been removed.
  virtual void on_binding_done() = 0;

 protected:
  ~BindingWaiter() = default;
};

struct Binding : ListHook<Destination> {
  Binding(Exchange& from, Destination& to, std::string_view binding_key, protocol::TableView table)
      : source(from), destination(to), key(binding_key), arguments(protocol::Table::sorted(table)) {}

  Exchange& source;
  Destination& destination;
  std::string key;
  protocol::Table arguments;
  storage::Id stored_as = 0;         // Zero unless both ends are durable.
  mutable std::size_t position = 0;  // For its exchange's type to find it by, as BindingList does.
  bool is_kept = true;               // If not, it equals no other.
  bool is_finished = true;           // Until then it is not stored.
  List<BindingWaiter> waiters;
};

// What a binding leads to: a queue or an exchange.
class Destination {
 public:
  enum class Kind : std::uint8_t { queue, exchange };

  Destination(const Destination&) = delete;
  Destination& operator=(const Destination&) = delete;

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] storage::Id id() const { return id_; }
  [[nodiscard]] virtual const std::string& name() const = 0;
  // Whether it outlives a restart.
  [[nodiscard]] bool is_stored() const { return stored_; }
  [[nodiscard]] List<Binding, Destination>& inbound_bindings() { return inbound_; }

  // True only the first time for each routing pass, which gives one copy per queue and ends exchange cycles.
  [[nodiscard]] bool visit(std::uint64_t pass) { return std::exchange(last_pass_, pass) != pass; }

 protected:
  Destination(Kind kind, storage::Id id, bool stored) : kind_(kind), stored_(stored), id_(id) {}
  ~Destination() = default;

 private:
  Kind kind_;
  bool stored_;
  storage::Id id_;
  std::uint64_t last_pass_ = 0;
  List<Binding, Destination> inbound_;
};

}  // namespace leveret
