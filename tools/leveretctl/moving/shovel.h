#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "tools/leveretctl/moving/queue_reader.h"
#include "tools/leveretctl/moving/target.h"

namespace leveret::ctl {

// A quorum queue's, on both brokers, unless it is given another.
inline constexpr std::uint64_t default_delivery_limit = 20;

struct Shovel {
  std::string name;  // How reports name it.
  Source source;
  Target target;
  std::function<void(RawMessage&)> amend;
  std::optional<std::chrono::milliseconds> idle_timeout;  // It fails once no message has arrived for this long.
  std::uint64_t delivery_limit = default_delivery_limit;
};

// Is told how many more messages have arrived, and how many there are in all, or zero if that is not known.
using OnMoved = std::function<void(std::uint64_t more, std::uint64_t total)>;

// Moves messages until the source has ended or a stop is requested. Each is acknowledged only after its confirm.
// Throws LinkError if it cannot start, and another std::runtime_error if it gives up later.
void run_shovel(const Shovel& shovel, const OnMoved& on_moved);

}  // namespace leveret::ctl
