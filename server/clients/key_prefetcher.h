#pragma once

#include <boost/container/static_vector.hpp>
#include <string_view>

#include "server/paging/message_map.h"

namespace leveret {

// Looks ahead in a run of publishes, and prefetches the memory that a large last-value cache will need for their keys.
class KeyPrefetcher {
 public:
  using Keys = boost::container::static_vector<std::string_view, MessageMap::most_keys_prefetched>;

  // Call this once for each publish. `list_keys` adds the keys of that publish and the next ones, as far as they fit.
  void advance(const MessageMap& map, const std::invocable<Keys&> auto& list_keys) {
    if (ahead_ == 0 && map.gains_from_prefetching()) ahead_ = look_ahead(map, list_keys);
    if (ahead_ > 0) --ahead_;
  }

 private:
  [[gnu::noinline, gnu::flatten]] static std::size_t look_ahead(const MessageMap& map, const auto& list_keys) {
    Keys keys;
    list_keys(keys);
    if (keys.size() > 1) map.prefetch_keys({keys.data(), keys.size()});
    return keys.size();
  }

  std::size_t ahead_ = 0;
};

}  // namespace leveret
