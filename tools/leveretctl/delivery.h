#pragma once

#include <cstdint>
#include <string>

#include "common/base64.h"
#include "common/utf8.h"
#include "tools/leveretctl/output.h"

namespace leveret::ctl {

struct Delivery {
  std::uint64_t tag = 0;
  bool redelivered = false;
  std::string exchange;
  std::string routing_key;
  json::object properties;
  std::string body;

  // These two return null if the property or header is absent.
  [[nodiscard]] json::value property(std::string_view name) const {
    return properties.contains(name) ? properties.at(name) : json::value();
  }
  [[nodiscard]] json::value header(std::string_view name) const {
    const json::value* headers = properties.if_contains("headers");
    return headers != nullptr && headers->as_object().contains(name) ? headers->at(name) : json::value();
  }

  // A cache routes such a message and does not keep it, so it is no value and has no revision.
  [[nodiscard]] bool is_only_routed() const { return header("x-lvc-op") == "pass"; }

  // Returns the message in the form that the HTTP API has.
  [[nodiscard]] json::object to_json() const {
    const bool is_text = is_utf8(body);
    return {{"exchange", as_utf8(exchange)},
            {"routing_key", as_utf8(routing_key)},
            {"redelivered", redelivered},
            {"properties", properties},
            {"payload", is_text ? body : to_base64(body)},
            {"payload_encoding", is_text ? "string" : "base64"}};
  }
};

}  // namespace leveret::ctl
