#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>

namespace leveret {

// How many of a queue's held letters have each route, by the route's hash. Past `most_remembered` routes, the letters
// of further ones are only counted in total.
class HeldRoutes {
 public:
  static constexpr std::size_t most_remembered = 65536;

  [[nodiscard]] std::uint64_t letters() const { return letters_; }
  [[nodiscard]] std::size_t size() const { return counts_.size(); }
  [[nodiscard]] bool contains(std::size_t route) const { return counts_.contains(route); }
  [[nodiscard]] bool remembers_all() const { return unremembered_ == 0; }

  void add(std::size_t route) {
    ++letters_;
    ++(counts_.size() < most_remembered || contains(route) ? counts_[route] : unremembered_);
  }

  // Ignores a letter that was never added.
  void remove(std::size_t route) {
    if (const auto found = counts_.find(route); found != counts_.end()) {
      --letters_;
      if (--found->second == 0) counts_.erase(found);
    } else if (unremembered_ > 0) {
      --letters_;
      --unremembered_;
    }
  }

 private:
  boost::unordered_flat_map<std::size_t, std::uint64_t> counts_;
  std::uint64_t unremembered_ = 0;
  std::uint64_t letters_ = 0;
};

}  // namespace leveret
