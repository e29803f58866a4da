#pragma once

#include <array>
#include <boost/unordered/unordered_flat_set.hpp>
#include <cstdint>
#include <string_view>
#include <utility>

#include "server/topology/pattern.h"
#include "storage/key.h"

namespace leveret {

enum class Right : std::uint8_t { configure, write, read };

// The names are indexed by Right.
inline constexpr std::array<std::string_view, 3> right_names{"configure", "write", "read"};

// What one user may do in one virtual host: for each right, the names that it covers.
class Permissions {
 public:
  using Patterns = std::array<Pattern, right_names.size()>;

  explicit Permissions(Patterns patterns = {}) : patterns_(std::move(patterns)) {}

  // Returns the patterns that give every right to every name.
  [[nodiscard]] static Patterns everything() {
    const Pattern all(".*");
    return {all, all, all};
  }

  [[nodiscard]] const Patterns& patterns() const { return patterns_; }

  // The empty pattern allows nothing.
  [[nodiscard]] bool allows(Right right, std::string_view name) const {
    const Pattern& pattern = patterns_[static_cast<std::size_t>(right)];
    return !pattern.text().empty() && pattern.matches(name);
  }

  // This cache spares a publish from matching a pattern. Ids are never reused, so an entry cannot go stale.
  [[nodiscard]] bool is_known_writable(storage::Id exchange) const { return writable_.contains(exchange); }
  void remember_writable(storage::Id exchange) {
    if (writable_.size() >= most_remembered) writable_.clear();
    writable_.insert(exchange);
  }

 private:
  static constexpr std::size_t most_remembered = 16384;

  Patterns patterns_;
  boost::unordered_flat_set<storage::Id> writable_;
};

}  // namespace leveret
