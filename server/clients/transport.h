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

struct Peer {
  std::string address;
  bool admits_guest = false;  // It is on loopback, or guest is allowed from anywhere.
  std::string refusal;        // If not empty, why the broker has no room for it.
  Endpoint remote;
  Endpoint local;
  bool uses_tls = false;
  int socket = -1;  // Its descriptor, for as long as it is being served.

  [[nodiscard]] std::string name() const { return remote.text() + " -> " + local.text(); }
};

// Whatever carries one connection's bytes.
class Transport {
 public:
  // The connection has something new to send or to do. Must not call back into it before returning.
  virtual void wake() = 0;
  // Returns the common name in the client's certificate, or "" unless it showed one that was verified and has a name.
  [[nodiscard]] virtual std::string certificate_name() const { return {}; }

 protected:
  ~Transport() = default;
};

}  // namespace leveret
