#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/error.h"
#include "server/base/name_map.h"
#include "server/base/slice.h"
#include "server/message/message.h"
#include "server/paging/message_log.h"
#include "server/paging/message_map.h"
#include "server/topology/binding.h"

// The interface for exchange types; docs/exchange-types.md shows how to write one. Every call is on the broker thread.
namespace leveret {

using Matches = std::vector<const Binding*>;

// A message that has reached an exchange, and the exchange type's decisions about it.
struct Arrival {
  // A type may replace the message, and the replacement is then routed.
  MessagePtr message;
  // If set, conflating queues get this instead of `message`: for example, the whole value when `message` is a patch.
  MessagePtr whole;
  std::span<const std::string_view> keys;  // The routing key, and any CC and BCC keys.

  Matches matches;
  std::vector<std::pair<const Binding*, MessagePtr>> substitutes;  // Bindings that get a message of their own.
  // If set, a message with no match is neither returned nor given to the alternate exchange.
  bool swallowed = false;
  // If set, the message is delayed: it goes nowhere now, and arrives here again at that time with `was_held` set.
  // Meanwhile it is stored as a queue's messages are.
  std::optional<TimePoint> held_until;
  bool was_held = false;
  bool is_retry = false;        // The broker is offering a held dead letter again, so a refusal is no news.
  bool is_only_routed = false;  // A type that keeps messages sets this for one that it does not keep.
  bool has_alternate = false;   // If this is false, a message with no match goes no further.
  // If set, the message is routed no further and its publisher gets a nack. If the channel cannot be sent a nack,
  // `error`, if set, closes it. A refusal without an error means that a condition in the message did not hold.
  bool refused = false;
  bool is_error_answered = false;  // The type has sent `error` in a reply, so it closes nothing.
  protocol::MaybeError error;

  void refuse(protocol::MaybeError why = {}) {
    refused = true;
    error = std::move(why);
  }

  // Each of thousands of CC keys may match the same thousands of bindings. refuse_past_limit() refuses the message and
  // returns true if its earlier keys have matched more bindings than this.
  static constexpr std::size_t most_matches = 500'000;
  bool refuse_past_limit(std::size_t matches_so_far) {
    if (matches_so_far <= most_matches) return false;
    refuse(protocol::refuse(protocol::ReplyCode::precondition_failed,
                            "the message's CC and BCC keys match more than the limit of {} bindings", most_matches));
    return true;
  }
};

// One state that a key has been in: a value, or its deletion.
struct KeyChange {
  std::uint64_t revision = 0;
  TimePoint time;
  TimePoint deadline = never;
  bool is_deletion = false;
  Offset offset = 0;  // The type may note here where it keeps the change.
};

// What a type that keeps values has done since the start.
struct UpdateCounts {
  std::uint64_t applied = 0;
  std::uint64_t conflicts = 0;  // Updates that were refused because their condition did not hold.

  UpdateCounts& operator+=(const UpdateCounts& other) {
    applied += other.applied;
    conflicts += other.conflicts;
    return *this;
  }
};

// One exchange's way of matching. Duplicate bindings, CC and BCC keys, hops between exchanges, alternate exchanges
// and one copy per queue are handled outside it.
class ExchangeType {
 public:
  virtual ~ExchangeType() = default;

  // The caller owns `binding`, binds it once, and keeps it at one address until it is unbound.
  virtual void bind(const Binding& binding) = 0;
  virtual void unbind(const Binding& binding) = 0;
  // Appends to `out`. Called once for each of the message's routing keys.
  virtual void route(std::string_view key, const Message& message, Matches& out) const = 0;

  // What the matches depend on, besides the bindings. Unless the basis is `message`, the broker caches the matches
  // until the next bind() or unbind(), and may route a message without calling route() or on_arrival().
  enum class Basis : std::uint8_t { message, key, nothing };
  [[nodiscard]] virtual Basis basis() const { return Basis::message; }
  // Whether headers affect the matches. If so, a held dead letter does not block later ones that have other headers.
  [[nodiscard]] virtual bool routes_by_headers() const { return false; }

  // May refuse a declaration because of its arguments. It is called on a temporary instance of the type.
  [[nodiscard]] virtual protocol::MaybeError check_declaration() const { return std::nullopt; }
  // May refuse a redeclaration that has these arguments.
  [[nodiscard]] virtual protocol::MaybeError check_redeclaration(protocol::TableView /*arguments*/) const {
    return std::nullopt;
  }
  // May refuse a client's binding before it is made.
  [[nodiscard]] virtual protocol::MaybeError check_binding(std::string_view /*key*/,
                                                           protocol::TableView /*arguments*/) const {
    return std::nullopt;
  }
  // Called in place of check_binding() unless the binding comes from a definitions file. Override it to refuse what
  // depends on a policy, since a file that was exported must load whatever the policies then were.
  [[nodiscard]] virtual protocol::MaybeError check_client_binding(std::string_view key,
                                                                  protocol::TableView arguments) const {
    return check_binding(key, arguments);
  }
  // If this returns false, the binding is a one-off request: it is made even if an equal binding exists, and is unbound
  // once it is finished.
  [[nodiscard]] virtual bool keeps_binding(protocol::TableView /*arguments*/) const { return true; }
  // Called after bind() when a client has made the binding; not when one is recovered. The client is answered, and the
  // binding stored, when it is finished: at once if this returns true, or else by ExchangeHost::finish().
  [[nodiscard]] virtual bool on_new_binding(const Binding& /*binding*/) { return true; }
  // Called when a client repeats a binding that already exists and is finished.
  virtual void on_repeated_binding(const Binding& /*binding*/) {}
  // Override this to do more with a message than match it. It must not send anything.
  virtual void on_arrival(Arrival& arrival) {
    for (const std::string_view key : arrival.keys) {
      if (arrival.refuse_past_limit(arrival.matches.size())) return;
      route(key, *arrival.message, arrival.matches);
    }
  }

  // Returns whether topic permissions govern the keys that users publish to, and bind with, on this exchange.
  [[nodiscard]] virtual bool has_topic_keys() const { return false; }
  // Returns whether * and # in a binding's key are wildcards, as in a topic exchange.
  [[nodiscard]] virtual bool matches_patterns() const { return false; }
  // Returns whether on_arrival() would set `is_only_routed`, so that a limit on keys does not refuse the message.
  [[nodiscard]] virtual bool only_routes(const Message& /*message*/) const { return false; }
  // Returns whether the message can only remove what the type keeps, and so is let through when a limit is reached.
  [[nodiscard]] virtual bool only_removes(const Message& /*message*/) const { return false; }

  // Returns whether on_arrival() would delay this message, in which case its current matches do not count.
  [[nodiscard]] virtual bool delays(const Message& /*message*/) const { return false; }

  // Returns whether on_arrival() may delay a message. If so, the management API and the metrics can count the delayed
  // messages, and the API can peek at and purge them.
  [[nodiscard]] virtual bool may_delay() const { return false; }
  // Returns whether the kept messages are last values, which the management API can count, list, read and delete. If
  // so, and the exchange is durable, a conflating queue stores its messages whatever their delivery mode.
  [[nodiscard]] virtual bool keeps_values() const { return false; }
  [[nodiscard]] virtual UpdateCounts update_counts() const { return {}; }
  // Returns a message that deletes this key's value when it arrives, so that subscribers hear of the deletion. If it
  // returns null, the broker just erases the kept message.
  [[nodiscard]] virtual MessagePtr deletion_of(std::string_view /*key*/) const { return nullptr; }
  // Returns the key's last changes, oldest first.
  [[nodiscard]] virtual std::vector<KeyChange> changes_of(std::string_view /*key*/) { return {}; }
  // Returns the message of one of those changes, or null if it has gone since.
  [[nodiscard]] virtual MessagePtr message_of(std::string_view /*key*/, const KeyChange& /*change*/) { return nullptr; }

  // Called when a durable exchange has what it stored back, before any binding is.
  virtual void on_recovered() {}
  // Called when ExchangeHost::policy() may have changed.
  virtual void on_policy_change() {}

  // The host calls these after ExchangeHost::follow_up() and wake_by() respectively, and also calls on_wake() after
  // recovery. Each should do at most one slice of work.
  virtual void on_follow_up() {}
  virtual void on_wake() {}
};

// A base for types whose matches do not depend on the key, and which can therefore skip the CC and BCC keys.
class KeylessExchangeType : public ExchangeType {
 public:
  void on_arrival(Arrival& arrival) final { route(arrival.keys.front(), *arrival.message, arrival.matches); }
};

// A type's handle on the broker. It outlives the type.
class ExchangeHost {
 public:
  [[nodiscard]] virtual const std::string& name() const = 0;
  // Returns the exchange's description, for use in error messages.
  [[nodiscard]] virtual std::string subject() const = 0;
  [[nodiscard]] virtual TimePoint now() const = 0;
  // Returns the arguments that the exchange was declared with. The view lasts as long as the host.
  [[nodiscard]] virtual protocol::TableView arguments() const = 0;
  // Returns the definition of the policy that applies to the exchange. The view lasts until the policies change.
  [[nodiscard]] virtual protocol::TableView policy() const = 0;
  // If the exchange is durable, the kept messages survive a restart, and a publish that changes them is confirmed only
  // after the sync. They are deleted with the exchange.
  virtual MessageMap& kept_messages() = 0;
  // A second map, for keys that have gone, and a log. They last as the kept messages do. A type that uses one must
  // first ask for it in its constructor.
  virtual MessageMap& kept_deletions() = 0;
  virtual MessageLog& kept_log() = 0;
  // A few bytes that a durable exchange stores for its type. Only on_recovered() may read them.
  [[nodiscard]] virtual std::string stored_state() const = 0;
  virtual void store_state(std::string bytes) = 0;

  // Sends a message to the queue that its routing key names, once the changes so far are synced.
  virtual void reply(const MessagePtr& message) = 0;
  // send(), publish() and finish() must not be called from on_arrival() or route().
  // Sends a message down one binding.
  virtual void send(const Binding& binding, const MessagePtr& message) = 0;
  // Publishes a message to this exchange.
  virtual void publish(const MessagePtr& message) = 0;
  // Finishes a binding for which on_new_binding() returned false. May unbind it before returning.
  virtual void finish(const Binding& binding) = 0;

  // Schedules on_follow_up() to run before the current operation ends, and so in the same commit.
  virtual void follow_up() = 0;
  // Schedules one call of on_wake(), at the earliest time requested since on_wake() last ran.
  virtual void wake_by(TimePoint time) = 0;
  [[nodiscard]] virtual Slice start_slice() = 0;

 protected:
  ~ExchangeHost() = default;
};

using ExchangeFactory = std::function<std::unique_ptr<ExchangeType>(ExchangeHost&)>;
// The key is the type name that clients give in exchange.declare.
using ExchangeTypes = NameMap<ExchangeFactory>;

// The factory for a type whose constructor takes its host, or no arguments.
template <std::derived_from<ExchangeType> Type>
std::unique_ptr<ExchangeType> make_exchange_type(ExchangeHost& host) {
  if constexpr (std::constructible_from<Type, ExchangeHost&>) {
    return std::make_unique<Type>(host);
  } else {
    return std::make_unique<Type>();
  }
}

}  // namespace leveret
