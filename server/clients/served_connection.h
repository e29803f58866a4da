#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

#include "server/clients/client_connection.h"
#include "server/clients/transport.h"

namespace leveret {

// A connection of any protocol, as its transport sees it: bytes in, bytes out, and no I/O.
//
// A connection blocks at input that it cannot take yet. It then wants no more until it has woken its transport and been
// resumed, so TCP carries the pressure back to the client.
class ServedConnection : public ClientConnection {
 public:
  enum class State : std::uint8_t {
    running,
    finished,  // Nothing more will be sent after output(), and input is ignored.
    dead,      // The transport should drop the connection now.
  };

  virtual ~ServedConnection() = default;

  [[nodiscard]] virtual State state() const = 0;
  // Whether a finished connection should leave it to the client to hang up first.
  [[nodiscard]] virtual bool awaits_hang_up() const { return false; }
  [[nodiscard]] virtual bool is_blocked() const = 0;
  [[nodiscard]] virtual bool wants_input() const { return !is_blocked(); }
  // Keeps no view of `bytes`.
  virtual void receive(std::string_view bytes) = 0;
  virtual void resume() = 0;

  [[nodiscard]] virtual bool has_output() const = 0;
  // The view lasts until the broker next does anything, but the bytes stay first in line until they are sent.
  [[nodiscard]] virtual std::string_view output() = 0;
  virtual void sent(std::size_t count) = 0;

  // The broker is stopping. Requires an open Operation.
  virtual void stop() { shut_down("broker forced connection closure with reason 'shutdown'"); }

 protected:
  using ClientConnection::ClientConnection;
};

// Is called once, and at once.
using ConnectionFactory = std::function<std::unique_ptr<ServedConnection>(Transport&)>;

}  // namespace leveret
