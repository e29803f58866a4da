#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "server/base/clock.h"
#include "server/topology/argument_reader.h"

namespace leveret {

// Why a delivery comes back: by basic.reject or the loss of its consumer; by basic.nack or basic.recover; or because
// the broker is stopping, which must neither delay a job nor end it.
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

  // Takes what a policy or arguments give, over what it has. Each of those must make sense by itself.
  void read(ArgumentReader& layer);

  [[nodiscard]] bool is_enabled() const { return type != Type::disabled; }
  [[nodiscard]] bool applies_to(Requeue cause) const {
    if (cause == Requeue::interrupted) return false;
    return type == Type::all || type == (cause == Requeue::failed ? Type::failed : Type::returned);
  }
  // `attempts` counts the one that has just ended. `chance` is from 0 to 1.
  [[nodiscard]] Milliseconds wait(std::uint32_t attempts, double chance) const;
};

}  // namespace leveret
