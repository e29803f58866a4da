#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "protocol/field_writer.h"

namespace leveret {

struct Endpoint {
  std::string host;
  std::uint16_t port = 0;

  // "127.0.0.1:5672" or "[::1]:5672".
  [[nodiscard]] std::string text() const {
    return (host.find(':') == std::string::npos ? host : '[' + host + ']') + ':' + std::to_string(port);
  }
};

// What only the node that took a client's socket knows, if that node relays the client to this one.
struct RelayedClient {
  std::string certificate_name;
  protocol::Table advertised;  // That node's ports.
};

// The other end of a socket.
struct Peer {
  std::string address;
  bool admits_guest = false;  // True if the peer is on loopback, or guest is allowed from anywhere.
  std::string refusal;        // If not empty, why the broker has no room for this peer.
  Endpoint remote;
  Endpoint local;
  bool uses_tls = false;
  int socket = -1;                               // The descriptor, valid for as long as the peer is being served.
  std::shared_ptr<const RelayedClient> relayed;  // Null if the client is connected to this node.

  [[nodiscard]] std::string name() const { return remote.text() + " -> " + local.text(); }
};

}  // namespace leveret
