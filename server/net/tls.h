#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <openssl/types.h>
#include <span>
#include <string>
#include <string_view>

#include "server/config/options.h"

// OpenSSL works straight on the socket here. Asio's TLS stream would keep some 70 KB of buffers for each idle client.
namespace leveret {

// How one attempt to read or write went.
struct Transfer {
  enum class Next : std::uint8_t { ready, wait_to_read, wait_to_write, ended };

  std::size_t count = 0;
  Next next = Next::ready;
};

// The certificate, key and rules for new connections. Existing connections keep the context that they started with.
class TlsContext {
 public:
  // Throws std::runtime_error, naming the file and the cause.
  explicit TlsContext(const TlsOptions& options);

  // The caller owns the returned stream.
  [[nodiscard]] SSL* new_stream() const;
  [[nodiscard]] TimePoint expiry() const;

 private:
  std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> context_;
};

// The server's end of TLS on a non-blocking socket, which must outlive it. The handshake happens within read().
class TlsStream {
 public:
  // The most plaintext that one TLS record contains.
  static constexpr std::size_t record_bytes = 16384;

  TlsStream(const TlsContext& context, int socket, std::string peer);

  // Reads only whole records, so no input waits here once the socket has none. `buffer` must have room for a record.
  [[nodiscard]] Transfer read(std::span<char> buffer);
  // Bytes that are not taken must be offered again, with or without more bytes after them.
  [[nodiscard]] Transfer write(std::string_view bytes);
  void end_output();
  // Returns the common name of the client's verified certificate, in UTF-8, or "" if there is none.
  [[nodiscard]] std::string certificate_name() const;

 private:
  [[nodiscard]] Transfer::Next after_failure();

  std::unique_ptr<SSL, void (*)(SSL*)> stream_;
  std::string peer_;
  bool broken_ = false;
};

}  // namespace leveret
