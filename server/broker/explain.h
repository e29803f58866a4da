#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "server/broker/exchange.h"
#include "server/queues/queue.h"

namespace leveret {

// Where a message would go, as the bindings are now. The pointers last until the broker next changes.
struct Explanation {
  enum class Outcome : std::uint8_t { routed, kept, unroutable, refused };

  // How the message would come to an exchange or a queue.
  struct Way {
    const Exchange* from = nullptr;  // Null for the first exchange.
    // Absent for the first exchange and for an alternate exchange.
    std::optional<std::string_view> binding_key;
    std::string note;
  };
  struct Hop : Way {
    Exchange* exchange = nullptr;
    std::size_t matched = 0;
  };
  struct Target : Way {
    const Queue* queue = nullptr;
  };

  Outcome outcome = Outcome::unroutable;
  std::string reason;  // Empty if the outcome is `routed`.
  std::vector<Hop> hops;
  std::vector<Target> queues;
};

// Only asks each exchange's type for its matches, so nothing is published, kept or counted.
[[nodiscard]] Explanation explain(Exchange& start, const Message& message);

}  // namespace leveret
