#pragma once

#include "tools/leveretctl/output.h"

namespace leveret::ctl {

// Hides the password in a URI's login, and the one for a private key in its query. The text need not be a valid URI,
// since a mistyped one has a password too.
inline void hide_uri_passwords(json::string& text) {
  constexpr std::string_view mask = "***";
  constexpr std::string_view parameter = "password=";
  const std::size_t authority = text.find("://");
  if (authority == json::string::npos) return;
  const std::size_t colon = text.find(':', authority + 1);
  const std::size_t login_end = text.rfind('@');
  if (login_end != json::string::npos && colon < login_end) text.replace(colon + 1, login_end - colon - 1, mask);
  if (const std::size_t name = text.find(parameter); name != json::string::npos) {
    const std::size_t start = name + parameter.size();
    text.replace(start, text.find('&', start) - start, mask);
  }
}

// A parameter, such as a shovel's, may hold URIs at any depth.
inline void hide_passwords(json::value& value) {
  if (value.is_string()) {
    hide_uri_passwords(value.get_string());
  } else if (value.is_array()) {
    for (json::value& item : value.get_array()) hide_passwords(item);
  } else if (value.is_object()) {
    for (auto& member : value.get_object()) hide_passwords(member.value());
  }
}

}  // namespace leveret::ctl
