#pragma once

#include <string>

#include "server/message/message.h"

namespace leveret::http {

// The data of a large value's event, which is encoded once for all the streams that are sent it together.
struct SharedEvent {
  MessagePtr message;
  std::string text;
};

}  // namespace leveret::http
