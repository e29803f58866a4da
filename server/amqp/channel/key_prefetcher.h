#pragma once

#include <boost/container/static_vector.hpp>

#include "protocol/whole_publish.h"
#include "server/paging/message_map.h"

namespace leveret {

// Looks ahead in a run of publishes, and prefetches the memory that a large last-value cache will need for their keys.
class KeyPrefetcher {
 public:
  // Call this once for each publish, with `input` starting at that publish.
  void advance(const MessageMap& map, std::string_view input, protocol::ChannelNumber channel) {
    if (ahead_ == 0 && map.gains_from_prefetching()) ahead_ = look_ahead(map, input, channel);
    if (ahead_ > 0) --ahead_;
  }

 private:
  [[gnu::noinline, gnu::flatten]] static std::size_t look_ahead(const MessageMap& map, std::string_view input,
                                                                protocol::ChannelNumber channel) {
    boost::container::static_vector<std::string_view, MessageMap::most_keys_prefetched> keys;
    while (keys.size() < MessageMap::most_keys_prefetched) {
      const auto publish = protocol::WholePublish::parse(input, channel, input.size());
      if (!publish) break;
      keys.push_back(publish->routing_key);
      input.remove_prefix(publish->size);
    }
    if (keys.size() > 1) map.prefetch_keys({keys.data(), keys.size()});
    return keys.size();
  }

  std::size_t ahead_ = 0;
};

}  // namespace leveret
