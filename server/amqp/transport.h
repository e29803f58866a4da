#pragma once

#include <string>

namespace leveret {

struct Peer {
  std::string address;
  bool is_loopback = false;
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
