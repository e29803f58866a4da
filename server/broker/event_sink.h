#pragma once

#include <concepts>
#include <cstdint>
#include <string_view>
#include <utility>

#include "protocol/field_writer.h"
#include "server/base/log.h"

namespace leveret {

class AuditTrail;
class Broker;

// Sends events to the event exchange and to the audit log; see docs/observing.md. An event that neither wants is never
// built.
class EventSink {
 public:
  // A `routine` event is logged only at the debug level. A `change` is audited unless the broker made it by itself, as
  // when it loads definitions at its start. A `loss` is audited whoever caused it. A `temporary` one is of something
  // that comes and goes with its client, and is audited only if it was done through the API.
  enum class Weight : std::uint8_t { routine, temporary, change, loss };

  // While it lives, events are put down to `actor`.
  class ActorScope {
   public:
    ActorScope(EventSink& sink, const log::Actor& actor) : sink_(sink), previous_(std::exchange(sink.actor_, &actor)) {}
    ActorScope(const ActorScope&) = delete;
    ActorScope& operator=(const ActorScope&) = delete;
    ~ActorScope() { sink_.actor_ = previous_; }

   private:
    EventSink& sink_;
    const log::Actor* previous_;
  };

  explicit EventSink(Broker& broker) : broker_(broker) {}

  // From now on, audited events are added to `trail` too, whatever the log's level.
  void keep_in(AuditTrail& trail) { trail_ = &trail; }

  // `key` is the routing key, and `fill` writes the headers.
  void emit(std::string_view key, Weight weight, const std::invocable<protocol::FieldWriter&> auto& fill) {
    const log::Level level = level_of(weight);
    if (log::is_enabled(level) || is_kept(level) || has_listener())
      send(key, level, protocol::Table::build(fill).view());
  }
  // Like emit(), for an event that is logged at `level` whoever caused it.
  void send(std::string_view key, log::Level level, protocol::TableView fields);

 private:
  [[nodiscard]] log::Level level_of(Weight weight) const {
    const bool is_audited =
        weight == Weight::loss ||
        (actor_ != nullptr && (weight == Weight::change || (weight == Weight::temporary && actor_->uses_api)));
    return is_audited ? log::Level::info : log::Level::debug;
  }
  [[nodiscard]] bool is_kept(log::Level level) const { return trail_ != nullptr && level != log::Level::debug; }
  [[nodiscard]] bool has_listener() const;

  Broker& broker_;
  const log::Actor* actor_ = nullptr;
  AuditTrail* trail_ = nullptr;
};

}  // namespace leveret
