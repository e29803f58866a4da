#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "server/net/tls.h"

namespace leveret {

using Socket = boost::asio::basic_stream_socket<boost::asio::ip::tcp, boost::asio::io_context::executor_type>;

// A non-blocking socket, with or without TLS. No call waits: each says what to wait for.
class SocketStream {
 public:
  explicit SocketStream(Socket socket) : socket_(std::move(socket)) {}

  [[nodiscard]] Socket& socket() { return socket_; }
  // From now on, waits complete on the thread that runs `io`. Requires that none is pending.
  void move_to(boost::asio::io_context& io);
  [[nodiscard]] bool is_plain() const { return !tls_; }
  // Takes ownership of `tls`.
  void start_tls(SSL* tls) { tls_.emplace(tls, socket_.native_handle()); }
  // The caller owns the result, which is null without TLS.
  [[nodiscard]] SSL* release_tls();
  [[nodiscard]] std::string certificate_name() const { return tls_ ? tls_->certificate_name() : ""; }
  // Returns why TLS failed, or "" if the stream is plain, open, or was merely closed.
  [[nodiscard]] std::string tls_failure() const { return tls_ ? tls_->failure() : ""; }

  [[nodiscard]] Transfer::Next handshake() { return tls_ ? tls_->handshake() : Transfer::Next::ready; }
  // `buffer` must have room for a TLS record.
  [[nodiscard]] Transfer read(std::span<char> buffer);
  // Fills `first`, and then `second`. Requires is_plain().
  [[nodiscard]] Transfer read_plain(std::span<char> first, std::span<char> second);
  // Bytes that are not taken must be offered again.
  [[nodiscard]] Transfer write(std::string_view bytes);
  // Writes from the start of the parts, which are not empty.
  [[nodiscard]] Transfer write(std::span<const boost::asio::const_buffer> parts);
  void acknowledge_now();
  void end_output();
  // Ends every wait. Later reads and writes report the end of the stream.
  void close();
  [[nodiscard]] bool was_closed() const { return was_closed_; }

 private:
  template <typename Buffers>
  [[nodiscard]] Transfer read_into(const Buffers& buffers);
  template <typename Buffers>
  [[nodiscard]] Transfer write_plain(const Buffers& buffers);

  Socket socket_;
  std::optional<TlsStream> tls_;
  bool has_ended_output_ = false;
  bool was_closed_ = false;
};

[[nodiscard]] inline Socket::wait_type event_for(Transfer::Next next) {
  return next == Transfer::Next::wait_to_write ? Socket::wait_write : Socket::wait_read;
}

}  // namespace leveret
