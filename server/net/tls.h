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
// Each way of making one throws std::runtime_error, naming the file and the cause.
class TlsContext {
 public:
  // For the server's end of clients' connections.
  explicit TlsContext(const TlsOptions& options);
  // For the client's end of connections to etcd.
  explicit TlsContext(const EtcdOptions& options);
  // For both ends of connections between nodes, which need no certificate since they share a key.
  [[nodiscard]] static TlsContext with_shared_key(std::string key);

  // The caller owns the returned stream. A client checks that a server's certificate is for `host`.
  [[nodiscard]] SSL* new_server() const;
  [[nodiscard]] SSL* new_client(const std::string& host) const;
  [[nodiscard]] TimePoint expiry() const;

 private:
  TlsContext();

  void use_certificate(const std::string& certificate_file, const std::string& key_file);
  [[nodiscard]] SSL* new_stream() const;

  std::shared_ptr<SSL_CTX> context_;
  std::shared_ptr<std::string> shared_key_;  // OpenSSL has its address.
};

// Returns the common name of the client's verified certificate, in UTF-8, or "" if there is none.
[[nodiscard]] std::string certificate_name_of(const SSL* stream);

// One end of TLS on a non-blocking socket, which must outlive it. An unfinished handshake goes on within read().
class TlsStream {
 public:
  // The most plaintext that one TLS record contains.
  static constexpr std::size_t record_bytes = 16384;

  // Takes ownership of `stream`, which has been told which end it is.
  TlsStream(SSL* stream, int socket);

  // Returns `ready` once the handshake is over.
  [[nodiscard]] Transfer::Next handshake();

  // Reads only whole records, so no input waits here once the socket has none. `buffer` must have room for a record.
  [[nodiscard]] Transfer read(std::span<char> buffer);
  // Bytes that are not taken must be offered again, with or without more bytes after them.
  [[nodiscard]] Transfer write(std::string_view bytes);
  void end_output();
  [[nodiscard]] std::string certificate_name() const { return certificate_name_of(stream_.get()); }
  // Returns why TLS itself failed, or "" if it has not.
  [[nodiscard]] const std::string& failure() const { return failure_; }
  [[nodiscard]] SSL* release() { return stream_.release(); }

 private:
  [[nodiscard]] Transfer::Next after_failure();

  std::unique_ptr<SSL, void (*)(SSL*)> stream_;
  std::string failure_;
  bool broken_ = false;
};

}  // namespace leveret
