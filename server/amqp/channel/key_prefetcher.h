#pragma once

#include <boost/container/static_vector.hpp>

#include "protocol/whole_publish.h"
#include "server/paging/message_map.h"

namespace leveret {

// Looks ahead in a run of publishes, so that a large cache has their keys' memory on the way before it needs it.
class KeyPrefetcher {
 public:
  // For each publish in turn, which `input` starts with.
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
