#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "server/base/clock.h"
#include "server/topology/argument_reader.h"

namespace leveret {

// Why a delivery comes back. `failed` is basic.reject or the loss of the consumer. `returned` is basic.nack or
// basic.recover. `interrupted` means that the broker is stopping, which must neither delay the message nor drop it.
enum class Requeue : std::uint8_t { failed, returned, interrupted };

// How long a requeued message waits before it is ready again.
struct Backoff {
  enum class Type : std::uint8_t { disabled, all, failed, returned };

  static constexpr std::array<std::string_view, 5> keys{"delayed-retry-type", "delayed-retry-min", "delayed-retry-max",
                                                        "delayed-retry-multiplier", "delayed-retry-jitter"};

  Type type = Type::disabled;
  Milliseconds min{};
  std::optional<Milliseconds> max;
  std::optional<double> multiplier;
  double jitter = 0;

  // Overrides the settings with those in `layer`, a policy or a queue's arguments. Each layer must be valid by itself.
  void read(ArgumentReader& layer);

  [[nodiscard]] bool is_enabled() const { return type != Type::disabled; }
  [[nodiscard]] bool applies_to(Requeue cause) const {
    if (cause == Requeue::interrupted) return false;
    return type == Type::all || type == (cause == Requeue::failed ? Type::failed : Type::returned);
  }
  // `attempts` includes the attempt that has just ended. `chance` is a random number from 0 to 1.
  [[nodiscard]] Milliseconds wait(std::uint32_t attempts, double chance) const;
};

}  // namespace leveret
