#pragma once

#include <boost/container/static_vector.hpp>
#include <string>

#include "server/net/io_thread.h"
#include "server/net/session.h"

namespace leveret {

// A session whose socket an I/O thread reads and writes. What is on its way in either direction is bounded, and counts
// as part of the socket's own buffers, so TCP still carries the pressure.
class ThreadedSession final : public Session, private IoThread::Client {
 public:
  ThreadedSession(EventLoop& loop, IoThread& thread, SocketStream stream, const ConnectionFactory& make_connection);

  void serve() override;

 private:
  static constexpr std::size_t most_unwritten_bytes = 512U << 10U;

  void on_event(IoEvent& event) override;
  [[nodiscard]] std::string close_socket() override;
  [[nodiscard]] std::string socket_certificate_name() const override { return certificate_name_; }
  [[nodiscard]] bool can_take_input() const { return !input_.empty() && connection_->wants_input(); }
  [[nodiscard]] bool can_write() const { return unwritten_bytes_ < most_unwritten_bytes && connection_->has_output(); }
  void take_input();
  void write();

  IoThread& thread_;
  SocketId socket_;
  boost::container::static_vector<protocol::Buffer, most_reads_ahead> input_;
  std::size_t unwritten_bytes_ = 0;
  std::string certificate_name_;
  std::string tls_failure_;
  bool has_ended_input_ = false;
  bool has_ended_output_ = false;
};

}  // namespace leveret
