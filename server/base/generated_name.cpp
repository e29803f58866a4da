#include "server/base/generated_name.h"

#include <random>

namespace leveret {

std::string generate_name(std::string_view prefix) {
  constexpr std::string_view alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
  static std::mt19937_64 random = [] {
    std::random_device device;
    std::seed_seq seed{device(), device(), device(), device()};
    return std::mt19937_64(seed);
  }();
  std::string name(prefix);
  for (int count = 0; count < 22; ++count) name += alphabet[random() % alphabet.size()];
  return name;
}

}  // namespace leveret
