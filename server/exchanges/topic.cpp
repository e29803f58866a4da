#include "server/exchanges/topic.h"

namespace leveret {

[[gnu::flatten]] void TopicExchange::match(std::string_view key, Matches& out) const {
  patterns_.match(key, [&](const BindingList& bindings) { bindings.append_to(out); });
}

}  // namespace leveret
