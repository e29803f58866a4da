#pragma once

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/beast/http/message.hpp>
#include <functional>
#include <map>
#include <openssl/types.h>
#include <optional>
#include <vector>

#include "server/access/login_throttle.h"
#include "server/base/audit_trail.h"
#include "server/broker/broker.h"
#include "server/broker/sampler.h"
#include "server/clients/connection_registry.h"
#include "server/clients/peer.h"
#include "server/clients/served_connection.h"
#include "server/config/options.h"
#include "server/http/cluster.h"
#include "server/http/running_calls.h"
#include "server/http/shared_event.h"

namespace leveret::http {

// The RabbitMQ release whose protocol and API Leveret follows.
inline constexpr std::string_view rabbitmq_version = "4.2.5";

// A socket on which a request has been read, and that HTTP has let go of. Whoever is given it owns the descriptor and
// `tls`, which is null for a plain socket.
struct ReleasedSocket {
  boost::asio::ip::tcp protocol;
  int descriptor;
  SSL* tls;
};

// The server, as the HTTP side sees it. Belongs to the broker thread.
struct Node {
  struct Port {
    std::string protocol;  // As RabbitMQ names it.
    Endpoint address;
  };
  struct Usage {
    std::uint64_t resident_bytes;
    std::uint64_t free_disk_bytes;
    std::uint64_t descriptors;
    std::uint64_t descriptor_limit;
  };

  // These three pointers are null while no broker is running, and do not change while a handler runs.
  Broker* broker = nullptr;
  storage::Database* database = nullptr;
  const Sampler* sampler = nullptr;
  ConnectionRegistry& connections;
  LoginThrottle& logins;
  const Options& options;
  // Called before each run of work on the broker. It updates the broker's time, and schedules the end of the turn.
  std::function<void()> begin_work;
  std::function<Usage()> usage;
  std::string name;
  TimePoint started_at;
  std::vector<Port> ports{};
  // These take over a socket for as long as it stays open. They require a running broker, and the second that MQTT is
  // on.
  std::function<void(ReleasedSocket, const ConnectionFactory&)> serve_directly{};
  std::function<void(ReleasedSocket, Peer, const boost::beast::http::request_header<>& upgrade,
                     std::string subprotocol)>
      serve_mqtt{};
  TimePoint certificate_expiry = never;
  RunningCalls running_calls{};
  // When each user's sign-in from each address was last audited.
  std::map<std::pair<std::string, std::string>, TimePoint> audited_logins{};
  AuditTrail audit_trail{};
  // The queues whose first messages were not failed jobs, each with its counts of traffic and ready messages then.
  std::map<storage::Id, std::pair<std::uint64_t, std::uint64_t>> queues_without_failures{};
  std::weak_ptr<const SharedEvent> last_shared_event{};
  Cluster* cluster = nullptr;                        // Null for a standalone broker.
  std::optional<boost::asio::thread_pool> helper{};  // Started when it is first needed.

  [[nodiscard]] const std::string& cluster_name() const { return options.cluster ? options.cluster->name : name; }
};

}  // namespace leveret::http
