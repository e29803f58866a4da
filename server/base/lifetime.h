#pragma once

#include <memory>
#include <utility>

namespace leveret {

// Lets an object hand callbacks to an event loop that outlives it. Keep one as a member.
class Lifetime {
 public:
  // Returns a handler that does nothing once this object has been destroyed. Any thread may call this, but the handler
  // must run on the thread that destroys the object.
  template <typename Handler>
  [[nodiscard]] auto guard(Handler handler) const {
    return [alive = std::weak_ptr(token_), handler = std::move(handler)](auto&&... arguments) mutable {
      if (!alive.expired()) handler(std::forward<decltype(arguments)>(arguments)...);
    };
  }

 private:
  std::shared_ptr<char> token_ = std::make_shared<char>();
};

}  // namespace leveret
