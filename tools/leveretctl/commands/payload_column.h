#pragma once

#include "tools/leveretctl/output.h"

namespace leveret::ctl {

inline constexpr std::uint64_t shown_payload_bytes = 80;

// Marks the payloads that are binary or cut short, so that in a table they do not pass for the text of their messages.
inline void mark_payloads(json::array& messages) {
  for (json::value& message : messages) {
    json::string& payload = message.at("payload").as_string();
    if (message.at("payload_encoding") == "base64") payload.insert(0, "base64:");
    if (message.at("payload_bytes").to_number<std::uint64_t>() > shown_payload_bytes) payload.append("...");
  }
}

}  // namespace leveret::ctl
