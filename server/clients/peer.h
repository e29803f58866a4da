#pragma once

#include <cstdint>
#include <string>

namespace leveret {

struct Endpoint {
  std::string host;
  std::uint16_t port = 0;

  // "127.0.0.1:5672" or "[::1]:5672".
  [[nodiscard]] std::string text() const {
    return (host.find(':') == std::string::npos ? host : '[' + host + ']') + ':' + std::to_string(port);
  }
};

// The other end of a socket.
struct Peer {
  std::string address;
  bool admits_guest = false;  // True if the peer is on loopback, or guest is allowed from anywhere.
  std::string refusal;        // If not empty, why the broker has no room for this peer.
  Endpoint remote;
  Endpoint local;
  bool uses_tls = false;
  int socket = -1;  // The descriptor, valid for as long as the peer is being served.

  [[nodiscard]] std::string name() const { return remote.text() + " -> " + local.text(); }
};

}  // namespace leveret
