#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "server/broker/router.h"
#include "server/queues/queue_statistics.h"

// Copies of what happens to a virtual host's messages, for its trace exchange; see docs/observing.md. Callers check
// VirtualHost::is_tracing() first.
namespace leveret::trace {

// The client at one end of a message's way.
struct Party {
  std::string connection;
  std::uint16_t channel = 0;
  std::string_view user;
};

// Runs `route`, which must route one message and nothing else. Each function traces the result, and returns it.
using Routing = std::function<PublishResult()>;
PublishResult publish(VirtualHost& host, const Party& publisher, const Message& message, const Routing& route);
PublishResult release(Exchange& exchange, const Message& message, const Routing& route);
// A letter that is offered again is traced only when it is taken.
PublishResult dead_letter(const Queue& source, const Message& message, DeathReason reason, bool is_first_offer,
                          const Routing& route);

void deliver(const Queue& queue, const Party& consumer, const Message& message, bool redelivered);
void drop(const Queue& queue, const Message& message, DropReason reason);

}  // namespace leveret::trace
