#pragma once

#include "protocol/error.h"
#include "protocol/method_codec.h"

namespace leveret {

// Decodes a method's arguments, and passes it to `handler.handle()`.
template <typename Method>
[[nodiscard]] protocol::MaybeError dispatch(protocol::Reader& arguments, auto& handler) {
  const auto method = protocol::read_method<Method>(arguments);
  if (!arguments.ok()) [[unlikely]] {
    return refuse(protocol::ReplyCode::frame_error, "method {}.{} cannot be decoded: {}",
                  protocol::class_of(Method::id), protocol::method_of(Method::id), arguments.failure());
  }
  return handler.handle(method);
}

}  // namespace leveret
