#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "tools/leveretctl/tls.h"

namespace leveret::ctl {

// Where a broker listens for one protocol, and as whom to log in.
struct Address {
  enum class Protocol : std::uint8_t { amqp, http };

  Protocol protocol = Protocol::amqp;
  bool uses_tls = false;
  std::string host = "127.0.0.1";
  std::uint16_t port = 0;
  std::string user = "guest";
  std::optional<std::string> password;  // Without one, a certificate or else guest's password is tried.
  std::string vhost = "/";
  std::string path;  // What an HTTP proxy puts before /api.
  TlsFiles tls;

  // Takes what the URI leaves out from this address. An error names `option`, and never the URI, which has a password.
  [[nodiscard]] Address overridden_by(std::string_view uri, std::string_view option) const;
  [[nodiscard]] bool has_only_certificate() const { return uses_tls && !tls.certificate.empty() && !password; }
  [[nodiscard]] const char* password_or_default() const { return password ? password->c_str() : "guest"; }
  [[nodiscard]] std::string scheme() const;
  [[nodiscard]] std::string host_and_port() const;
};

}  // namespace leveret::ctl
