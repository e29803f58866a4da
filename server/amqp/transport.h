#pragma once

#include <string>

namespace leveret {

struct Peer {
  std::string address;
  bool admits_guest = false;  // It is on loopback, or guest is allowed from anywhere.
  std::string refusal;        // If not empty, why the broker has no room for it.
};

// Whatever carries one connection's bytes.
class Transport {
 public:
  // The connection has something new to send or to do. Must not call back into it before returning.
  virtual void wake() = 0;

 protected:
  ~Transport() = default;
};

}  // namespace leveret
