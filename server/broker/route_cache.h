#pragma once

#include <boost/unordered/unordered_flat_set.hpp>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/wire.h"
#include "server/base/name_map.h"

namespace leveret {

class Queue;

// The queues that routing keys have led to, for all of a broker's exchanges, within one budget. A route is filed under
// its exchange's BindingsVersion, which changes with its bindings. So an outdated route is never found, and nothing has
// to look for it: it goes when the table is next emptied.
class RouteCache {
 public:
  enum class BindingsVersion : std::uint64_t {};
  static constexpr BindingsVersion uncacheable{};

  struct Route {
    BindingsVersion bindings_version;
    std::string key;
    std::size_t matches;  // Counts bindings, several of which may lead to one queue.
    std::vector<Queue*> queues;
  };

  explicit RouteCache(std::size_t most_bytes) : most_bytes_(most_bytes) {}

  [[nodiscard]] BindingsVersion next_version() { return BindingsVersion{++versions_}; }

  // Returns null if the route is not cached. The pointer is valid until the next call of make_room() or add().
  [[nodiscard]] const Route* find(BindingsVersion bindings_version, std::string_view key) {
    const Probe probe{bindings_version, key};
    if (last_ != nullptr && ByVersionAndKey()(probe, *last_)) return last_;
    const auto found = routes_.find(probe);
    return last_ = found != routes_.end() ? &*found : nullptr;
  }

  // Returns false if there is no room for a route. A full table is emptied only after many misses, so that a set of
  // keys too large for it does not keep refilling it.
  [[nodiscard]] bool make_room() {
    constexpr std::size_t misses_per_route = 16;
    constexpr std::size_t few_routes = 64;
    // Each new version may have left a route outdated, so short-lived queues would otherwise fill the table.
    const bool may_be_outdated = versions_ - versions_when_emptied_ > few_routes + routes_.size() / 2;
    if (!may_be_outdated) {
      if (bytes_ < most_bytes_) return true;
      if (++misses_while_full_ < misses_per_route * routes_.size()) return false;
    }
    routes_ = decltype(routes_)();
    versions_when_emptied_ = versions_;
    last_ = nullptr;
    bytes_ = misses_while_full_ = 0;
    return most_bytes_ > 0;
  }

  void add(Route route) {
    constexpr std::size_t allocators_share = 40;
    bytes_ += sizeof route + allocators_share + route.key.size() + route.queues.capacity() * sizeof(void*);
    last_ = &*routes_.insert(std::move(route)).first;
  }

 private:
  struct Probe {
    BindingsVersion bindings_version;
    std::string_view key;
  };
  struct ByVersionAndKey {
    using is_transparent = void;
    using is_avalanching = void;
    std::size_t operator()(const auto& item) const {
      return XXH3_64bits_withSeed(item.key.data(), item.key.size(), static_cast<std::uint64_t>(item.bindings_version));
    }
    bool operator()(const auto& left, const auto& right) const {
      return left.bindings_version == right.bindings_version && protocol::same_bytes(left.key, right.key);
    }
  };

  boost::unordered_flat_set<Route, ByVersionAndKey, ByVersionAndKey> routes_;
  const Route* last_ = nullptr;
  std::size_t most_bytes_;
  std::size_t bytes_ = 0;
  std::size_t misses_while_full_ = 0;
  std::uint64_t versions_ = 0;
  std::uint64_t versions_when_emptied_ = 0;
};

}  // namespace leveret
