#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tools/leveretctl/amqp_link.h"
#include "tools/leveretctl/moving/broker_rotation.h"
#include "tools/leveretctl/moving/outage.h"
#include "tools/leveretctl/stream_reading.h"

namespace leveret::ctl {

inline constexpr std::uint64_t no_limit = std::numeric_limits<std::uint64_t>::max();
inline constexpr std::uint64_t usual_prefetch = 1000;

// Where a shovel's messages come from, and how many.
struct Source {
  std::vector<Address> brokers;  // They are tried in turn.
  std::string queue;
  std::optional<json::object> queue_arguments;  // With these, the queue is declared if it is absent.
  std::optional<std::string> exchange;          // The queue is bound to it with each key.
  std::vector<std::string> keys;
  bool is_own_queue = false;  // It is deleted at the end, if it is empty.
  std::optional<StreamStart> stream_start;
  // Whether a consumer may be used. Without one, an auto-delete queue stays. If unset, the broker is asked.
  std::optional<bool> may_consume;
  std::uint64_t prefetch = usual_prefetch;
  std::uint64_t most_messages = no_limit;
  bool is_backlog_only = false;  // Takes no more than the queue has when it connects.

  // Reads the exchange through a queue that outlasts a lost connection, but not a shovel that never comes back.
  void use_own_queue();
};

// Takes messages from a queue, and never more than will be moved, so that none has to be handed back.
// A lost connection is not thrown, but shows in outage().
class QueueReader {
 public:
  // Throws if no broker can be reached, or the queue is absent.
  QueueReader(Source source, std::string connection_name);

  [[nodiscard]] std::optional<RawDelivery> next();
  // Acknowledges these, now or soon.
  void settle(const std::vector<std::uint64_t>& tags);
  // Asks for no more. next() still gives those that are on their way.
  void stop();
  // Requires that no delivery is unsettled, since a new connection's tags start again.
  void reconnect_if_due();
  void close();

  [[nodiscard]] bool has_ended() const { return has_ended_; }
  // Zero if it is not known.
  [[nodiscard]] std::uint64_t total() const { return remaining_ == no_limit ? 0 : acknowledged_ + remaining_; }
  [[nodiscard]] const Outage& outage() const { return outage_; }
  [[nodiscard]] int descriptor() const { return session_ ? session_->link.descriptor() : -1; }

 private:
  // Tags count from 1 on each link, so `received` is also the last tag.
  struct Session {
    Session(const Address& address, const std::string& name) : link(address, name, moving_heartbeat) {}

    AmqpLink link;
    std::optional<std::string> consumer;
    std::uint64_t limit = no_limit;
    std::uint64_t prefetch = 0;
    std::uint64_t received = 0;
    std::uint64_t acknowledged = 0;  // With every tag before it.
    std::set<std::uint64_t> settled;
    Clock::time_point next_look;
    Clock::time_point last_acknowledged;
    Clock::time_point cancel_by = Clock::time_point::max();
  };

  void connect();
  void connect_to(const Address& address);
  [[nodiscard]] std::optional<RawDelivery> next_by_get(Session& session);
  [[nodiscard]] std::optional<RawDelivery> next_by_consumer(Session& session);
  [[nodiscard]] bool has_had_enough(Session& session) const;
  void acknowledge_settled(Session& session);
  void lose(const LinkError& error);

  Source source_;
  std::string connection_name_;
  BrokerRotation brokers_{source_.brokers};
  bool is_first_connection_ = true;
  std::uint64_t remaining_;                  // How many more may be acknowledged.
  std::uint64_t acknowledged_ = 0;           // On all connections.
  std::optional<std::int64_t> last_offset_;  // Where a stream's backlog ends.
  bool is_stopping_ = false;
  bool has_ended_ = false;
  Outage outage_;
  std::optional<Session> session_;
};

}  // namespace leveret::ctl
