#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/unordered/unordered_flat_map.hpp>
#include <functional>
#include <memory>
#include <vector>

#include "server/net/io_messages.h"

namespace leveret {

// What an I/O thread does: reads, writes and encrypts for its sockets. Belongs to the thread that runs `io`.
class SocketWorker {
 public:
  // Is given the events that were ready together.
  using Report = std::function<void(std::vector<IoEvent>)>;

  SocketWorker(boost::asio::io_context& io, Report report) : io_(io), report_(std::move(report)) {}

  void handle(IoCommand& command);
  void close_all();

 private:
  struct Served {
    SocketId id;
    SocketStream stream;
    std::size_t read_size;
    std::size_t reads_ahead = 0;
    protocol::Buffer unwritten{};
    Socket::wait_type read_needs = Socket::wait_read;
    bool is_waiting_to_read = false;
    bool has_read = false;
    bool has_ended_input = false;
  };

  void wait_until(Served& socket, Socket::wait_type event, void (SocketWorker::*then)(Served&));
  void await_input(Served& socket);
  void read(Served& socket);
  void write(Served& socket);
  void add_event(IoEvent event);

  boost::asio::io_context& io_;
  Report report_;
  boost::unordered_flat_map<SocketId, std::unique_ptr<Served>> sockets_;
  std::vector<IoEvent> events_;
  IoBufferPool read_buffers_;
};

}  // namespace leveret
