#pragma once

#include <fcntl.h>
#include <memory>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <span>
#include <stdexcept>
#include <string>

namespace leveret::perf {

// The client's side of TLS on a socket. It trusts the system's authorities, or those in $SSL_CERT_FILE.
class Tls {
 public:
  // Blocks for the handshake, and for nothing after.
  Tls(int socket, const std::string& host) {
    SSL_CTX_set_default_verify_paths(context_.get());
    stream_.reset(SSL_new(context_.get()));
    SSL_set_verify(stream_.get(), SSL_VERIFY_PEER, nullptr);
    SSL_set1_host(stream_.get(), host.c_str());
    SSL_set_mode(stream_.get(), SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    SSL_set_fd(stream_.get(), socket);
    if (SSL_connect(stream_.get()) != 1)
      throw std::runtime_error(std::string("the TLS handshake failed: ") + ERR_error_string(ERR_get_error(), nullptr));
    ::fcntl(socket, F_SETFL, O_NONBLOCK);
  }

  // Each gives how many bytes it has moved. A read takes only whole records, so that none waits where poll() cannot see
  // it.
  std::size_t read(std::span<char> room) {
    std::size_t done = 0;
    for (std::size_t count = 1; count > 0 && room.size() - done >= record_bytes; done += count)
      check(SSL_read_ex(stream_.get(), &room[done], record_bytes, &count), count);
    return done;
  }
  std::size_t write(std::string_view bytes) {
    std::size_t done = 0;
    for (std::size_t count = 1; count > 0 && done < bytes.size(); done += count)
      check(SSL_write_ex(stream_.get(), &bytes[done], bytes.size() - done, &count), count);
    return done;
  }

  static constexpr std::size_t record_bytes = 16384;

 private:
  void check(int result, std::size_t& count) const {
    if (result == 1) return;
    count = 0;
    const int error = SSL_get_error(stream_.get(), result);
    if (error != SSL_ERROR_WANT_READ && error != SSL_ERROR_WANT_WRITE)
      throw std::runtime_error("the broker dropped the connection");
  }

  std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> context_{SSL_CTX_new(TLS_client_method()), SSL_CTX_free};
  std::unique_ptr<SSL, void (*)(SSL*)> stream_{nullptr, SSL_free};
};

}  // namespace leveret::perf
