#pragma once

#include <optional>
#include <string>

#include "server/config/cluster_options.h"
#include "server/net/cluster/stream_io.h"

namespace leveret {

// What a connection between two nodes is for.
struct NodeRequest {
  enum class Kind : std::uint8_t { follow, relay_amqp, relay_http, relay_mqtt };

  Kind kind = Kind::follow;
  Peer client;  // For a relay: its `remote`, `local`, `uses_tls` and `relayed` are sent.
};

// Opens connections between nodes. Each end greets the other with a random challenge, and proves the secret by an HMAC
// of both greetings. Then TLS starts, if it is on, and the caller makes a request that the other end accepts or
// declines. After that the caller speaks first. Every call throws StreamError.
class NodeProtocol {
 public:
  // How long to allow for all of it.
  static constexpr std::chrono::seconds time_limit{5};

  NodeProtocol(const ClusterOptions& options, std::string secret);

  // Connects, and returns whether the request was accepted.
  [[nodiscard]] Async<bool> call(SocketStream& stream, std::string address, NodeRequest request) const;
  [[nodiscard]] Async<NodeRequest> receive_call(SocketStream& stream) const;
  [[nodiscard]] static Async<> answer(SocketStream& stream, bool accepts);

 private:
  [[nodiscard]] std::string make_greeting() const;
  void check_greeting(std::string_view greeting, bool may_receive_records) const;
  [[nodiscard]] std::string prove(std::string_view purpose, std::string_view greetings) const;
  void keep_alive(SocketStream& stream) const;

  const ClusterOptions& options_;
  std::string secret_;
  std::optional<TlsContext> tls_;
};

}  // namespace leveret
