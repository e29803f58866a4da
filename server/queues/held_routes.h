#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>

#include "server/message/dead_letter.h"

namespace leveret {

// Which parts of a dead letter the exchanges behind a dead-letter target route by.
struct RouteBasis {
  bool has_keys = false;
  bool has_headers = false;

  bool operator==(const RouteBasis&) const = default;
};

// A hash of all that decides where a dead letter goes. Letters with the same one go to the same queues.
using RouteHash = std::size_t;

[[nodiscard]] RouteHash route_hash(const Message& message, DeathReason reason, RouteBasis basis);

// How many of a queue's held letters have each route. Past `most_remembered` routes, the letters of further ones are
// only counted in total.
class HeldRoutes {
 public:
  static constexpr std::size_t most_remembered = 65536;

  [[nodiscard]] std::uint64_t letter_count() const { return letter_count_; }
  [[nodiscard]] std::size_t size() const { return counts_.size(); }
  [[nodiscard]] bool contains(RouteHash route) const { return counts_.contains(route); }
  [[nodiscard]] bool remembers_all() const { return unremembered_ == 0; }

  void add(RouteHash route);
  // A letter whose route is unknown is taken off the unremembered ones, if there are any.
  void remove(RouteHash route);

 private:
  boost::unordered_flat_map<RouteHash, std::uint64_t> counts_;
  std::uint64_t unremembered_ = 0;
  std::uint64_t letter_count_ = 0;
};

}  // namespace leveret
