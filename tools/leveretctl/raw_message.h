#pragma once

#include <cstdint>
#include <string>

namespace leveret::ctl {

// A message byte for byte. JSON would lose the types of its headers, and any text that is not UTF-8.
struct RawMessage {
  std::string exchange;
  std::string routing_key;
  std::string properties = std::string(2, '\0');  // As on the wire, with the flags first.
  std::string body;
};

struct RawDelivery {
  std::uint64_t tag = 0;
  bool redelivered = false;
  RawMessage message;
};

}  // namespace leveret::ctl
