#pragma once

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/unordered/unordered_flat_map.hpp>
#include <functional>
#include <thread>
#include <vector>

#include "server/base/lifetime.h"
#include "server/net/socket_worker.h"

namespace leveret {

// The broker thread's handle on one I/O thread. Commands and events cross in batches, because waking a thread costs as
// much as a hundred messages.
class IoThread {
 public:
  class Client {
   public:
    virtual void on_event(IoEvent& event) = 0;

   protected:
    ~Client() = default;
  };

  // Events are handled on the thread that runs `broker_io`. `after_input` is called after each one that has input.
  IoThread(boost::asio::io_context& broker_io, std::function<void()> after_input);
  // Carries out the commands that have been sent, and closes every socket.
  ~IoThread();

  [[nodiscard]] std::size_t socket_count() const { return clients_.size(); }
  [[nodiscard]] IoBufferPool& write_buffers() { return write_buffers_; }

  // `client` is told of the socket's events until close().
  [[nodiscard]] SocketId open(SocketStream stream, std::size_t read_size, Client& client);
  void close(SocketId socket);
  // The command may wait for flush().
  void send(IoCommand command);
  void flush();

 private:
  void take(std::vector<IoEvent>& events);

  std::function<void()> after_input_;
  Lifetime lifetime_;
  boost::unordered_flat_map<SocketId, Client*> clients_;
  std::uint64_t sockets_opened_ = 0;
  std::vector<IoCommand> commands_;
  std::size_t command_bytes_ = 0;
  IoBufferPool write_buffers_;

  boost::asio::io_context io_{1};
  boost::asio::executor_work_guard<boost::asio::io_context::executor_type> keeps_running_{io_.get_executor()};
  SocketWorker worker_;  // Only the I/O thread uses it.
  std::jthread thread_;
};

}  // namespace leveret
