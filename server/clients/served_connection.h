#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include "server/clients/client_connection.h"
#include "server/clients/output_parts.h"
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

  // A transport may use these three to read a large body straight into its message. body_room() returns where the next
  // bytes of input belong, or an empty span. It lasts until the broker next does anything.
  [[nodiscard]] virtual bool expects_large_body() const { return false; }
  [[nodiscard]] virtual std::span<char> body_room() { return {}; }
  virtual void receive_in_body_room(std::size_t /*count*/) {}

  [[nodiscard]] virtual bool has_output() const = 0;
  // Whether an answer is ready, or is sure to come before any more input can be handled.
  [[nodiscard]] virtual bool will_answer() const { return has_output(); }
  // The view lasts until the broker next does anything, but the bytes stay first in line until they are sent.
  [[nodiscard]] virtual std::string_view output() = 0;
  // Like output(), for a transport that can write from several places at once, which spares copying a large body.
  virtual void gather_output(OutputParts& parts) { parts.push_back(output()); }
  virtual void sent(std::size_t count) = 0;

  // The broker is stopping. Requires an open Operation.
  virtual void stop() { shut_down("broker forced connection closure with reason 'shutdown'"); }

 protected:
  using ClientConnection::ClientConnection;
};

// Is called once, and at once.
using ConnectionFactory = std::function<std::unique_ptr<ServedConnection>(Transport&)>;

}  // namespace leveret
