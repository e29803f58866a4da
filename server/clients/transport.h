#pragma once

#include <string>

namespace leveret {

// Whatever carries one connection's bytes.
class Transport {
 public:
  // The connection has something new to send or to do. Must not call back into it before returning.
  virtual void wake() = 0;
  // Returns the common name in the client's certificate, or "" unless it showed one that was verified and has a name.
  [[nodiscard]] virtual std::string certificate_name() const { return {}; }
  // Whether the client has hung up, even if input from before that is still unread.
  [[nodiscard]] virtual bool has_peer_left() { return false; }
  // Whether it has done so for good, and not just ended its own output.
  [[nodiscard]] virtual bool was_reset() { return false; }

 protected:
  ~Transport() = default;
};

}  // namespace leveret
