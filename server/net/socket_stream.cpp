#include "server/net/socket_stream.h"

#include <array>
#include <utility>

namespace leveret {

using boost::asio::error::would_block;

SSL* SocketStream::release_tls() {
  SSL* released = tls_ ? tls_->release() : nullptr;
  tls_.reset();
  return released;
}

// The protocol matters only to calls that open, bind or connect, and a socket whose peer has gone cannot tell it.
void SocketStream::move_to(boost::asio::io_context& io) {
  socket_ = Socket(io, boost::asio::ip::tcp::v4(), socket_.release());
  socket_.non_blocking(true);
}

template <typename Buffers>
Transfer SocketStream::read_into(const Buffers& buffers) {
  boost::system::error_code error;
  const std::size_t count = socket_.read_some(buffers, error);
  return {count, error && error != would_block ? Transfer::Next::ended : Transfer::Next::wait_to_read};
}

Transfer SocketStream::read(std::span<char> buffer) {
  return tls_ ? tls_->read(buffer) : read_into(boost::asio::buffer(buffer.data(), buffer.size()));
}

Transfer SocketStream::read_plain(std::span<char> first, std::span<char> second) {
  using boost::asio::buffer;
  return read_into(std::array{buffer(first.data(), first.size()), buffer(second.data(), second.size())});
}

template <typename Buffers>
Transfer SocketStream::write_plain(const Buffers& buffers) {
  boost::system::error_code error;
  const std::size_t count = socket_.write_some(buffers, error);
  if (error && error != would_block) return {0, Transfer::Next::ended};
  return {count, count < boost::asio::buffer_size(buffers) ? Transfer::Next::wait_to_write : Transfer::Next::ready};
}

Transfer SocketStream::write(std::string_view bytes) {
  return tls_ ? tls_->write(bytes) : write_plain(boost::asio::buffer(bytes));
}

Transfer SocketStream::write(std::span<const boost::asio::const_buffer> parts) {
  return tls_ ? tls_->write({static_cast<const char*>(parts[0].data()), parts[0].size()}) : write_plain(parts);
}

// A client that leaves Nagle's algorithm on, as Node's amqplib does, keeps back its last bytes until TCP acknowledges
// the ones before. With no reply to carry that, it would come 40 ms late.
void SocketStream::acknowledge_now() {
  const int on = 1;
  ::setsockopt(socket_.native_handle(), IPPROTO_TCP, TCP_QUICKACK, &on, sizeof on);
}

void SocketStream::end_output() {
  if (std::exchange(has_ended_output_, true)) return;
  if (tls_) tls_->end_output();
  boost::system::error_code peer_is_gone;
  std::ignore = socket_.shutdown(Socket::shutdown_send, peer_is_gone);
}

// TLS is dropped with the socket, since it would go on using the descriptor's number.
void SocketStream::close() {
  was_closed_ = true;
  if (tls_ && !has_ended_output_) tls_->end_output();
  tls_.reset();
  boost::system::error_code ignored;
  std::ignore = socket_.close(ignored);
}

}  // namespace leveret
