#pragma once

#include <openssl/types.h>
#include <optional>
#include <string>

namespace leveret::ctl {

// The TLS that AMQPS and HTTPS share. rabbitmq-c and libcurl each hand over an OpenSSL context, and neither says why a
// handshake has failed, so the cause is noted here for the calling thread, as errno is.

struct TlsFiles {
  std::string authorities;  // Empty for the system's.
  std::string certificate;  // Empty to show none.
  std::string key;          // Empty if it is in the certificate's file.
};

inline constexpr const char* wrong_host_text = "its certificate is for another host";

// Requires that the context trusts nobody yet, if the files name authorities. Returns false if a file is of no use.
[[nodiscard]] bool prepare_tls(SSL_CTX* context, const TlsFiles& files);
// Throws std::runtime_error if a file is of no use.
void check_tls_files(const TlsFiles& files);
// Returns why this thread's last prepare_tls(), or the connection made with it, has failed, and forgets it. Returns
// nullopt if TLS was not the cause.
[[nodiscard]] std::optional<std::string> take_tls_failure();

}  // namespace leveret::ctl
