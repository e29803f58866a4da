#pragma once

#include <functional>
#include <memory>
#include <string>

#include "server/cluster/messages.h"

namespace leveret::cluster {

// A connection to a node that knows the cluster's secret. Messages arrive in order until some are lost, after which no
// more arrive; either end may never learn of that. Destroying a link closes it, and a handler may do so.
class Link {
 public:
  struct Handlers {
    std::function<void(Message)> on_message;
    std::function<void(const std::string& cause)> on_closed;
  };

  virtual ~Link() = default;

  // No handler is called from within a call to the link.
  virtual void start(Handlers handlers) = 0;
  virtual void send(const Frame& frame) = 0;
  // Returns a count that rises while bytes arrive, even those of an unfinished message.
  [[nodiscard]] virtual std::uint64_t bytes_received() const = 0;
};

class Network {
 public:
  // Returns at once. What is sent meanwhile waits for the connection, and a failure to connect closes the link.
  [[nodiscard]] virtual std::unique_ptr<Link> connect(const std::string& address) = 0;

 protected:
  ~Network() = default;
};

}  // namespace leveret::cluster
