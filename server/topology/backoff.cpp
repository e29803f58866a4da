#include "server/topology/backoff.h"

#include <algorithm>
#include <cmath>
#include <fmt/format.h>

namespace leveret {

void Backoff::read(ArgumentReader& layer) {
  const auto [type_key, min_key, max_key, multiplier_key, jitter_key] = keys;
  const auto given_type = static_cast<Type>(layer.choice(type_key, {"disabled", "all", "failed", "returned"}));
  const auto given_min = layer.count(min_key);
  const auto given_max = layer.count(max_key);
  const auto given_multiplier = layer.loose_between(multiplier_key, 1, 1000);
  if (given_type != Type::disabled && !given_min)
    layer.reject(type_key, fmt::format("it needs '{}'", layer.full(min_key)));
  if (given_multiplier && !given_max) layer.reject(multiplier_key, fmt::format("it needs '{}'", layer.full(max_key)));
  if (given_max && given_max < given_min)
    layer.reject(max_key, fmt::format("it is less than '{}'", layer.full(min_key)));

  if (layer.has(type_key)) type = given_type;
  if (given_min) min = Milliseconds(*given_min);
  if (given_max) max = Milliseconds(*given_max);
  if (given_multiplier) multiplier = given_multiplier;
  jitter = layer.loose_between(jitter_key, 0, 1).value_or(jitter);
}

// Jitter only shortens a wait, so waits at the cap are spread too, and no wait exceeds the cap.
Milliseconds Backoff::wait(std::uint32_t attempts, double chance) const {
  constexpr double longest = longest_wait.count();
  const double growth = std::min(multiplier ? std::pow(*multiplier, attempts - 1) : attempts, longest);
  const double capped = std::min({static_cast<double>(min.count()) * growth,
                                  static_cast<double>(std::max(max.value_or(min), min).count()), longest});
  return Milliseconds(std::llround(capped * (1 - jitter * chance)));
}

}  // namespace leveret
