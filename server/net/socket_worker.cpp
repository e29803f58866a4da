#include "server/net/socket_worker.h"

#include <boost/asio/post.hpp>
#include <utility>

namespace leveret {
namespace {

// Less input than this is copied to a buffer of its own size, so that many clients' small reads take little memory.
constexpr std::size_t fewest_bytes_handed_over = 32U << 10U;

}  // namespace

void SocketWorker::handle(IoCommand& command) {
  if (command.stream) {
    sockets_[command.socket] =
        std::make_unique<Served>(Served{command.socket, std::move(*command.stream), command.read_size});
  }
  Served& socket = *sockets_.at(command.socket);
  switch (command.kind) {
    case IoCommand::Kind::open: return await_input(socket);
    case IoCommand::Kind::write:
      if (!socket.unwritten.empty()) return socket.unwritten.append(command.bytes.view());
      socket.unwritten = std::move(command.bytes);
      return write(socket);
    case IoCommand::Kind::read_more:
      if (command.bytes.size() >= fewest_bytes_handed_over) read_buffers_.give_back(std::move(command.bytes));
      if (command.acknowledges) socket.stream.acknowledge_now();
      socket.read_size = command.read_size;
      --socket.reads_ahead;
      return await_input(socket);
    case IoCommand::Kind::end_output: return socket.stream.end_output();
    case IoCommand::Kind::close: socket.stream.close(); sockets_.erase(command.socket);
  }
}

void SocketWorker::close_all() {
  for (const auto& [id, socket] : sockets_) socket->stream.close();
  sockets_.clear();
}

void SocketWorker::wait_until(Served& socket, Socket::wait_type event, void (SocketWorker::*then)(Served&)) {
  socket.stream.socket().async_wait(event, [this, id = socket.id, then](const boost::system::error_code&) {
    if (const auto found = sockets_.find(id); found != sockets_.end()) (this->*then)(*found->second);
  });
}

void SocketWorker::await_input(Served& socket) {
  if (socket.has_ended_input || socket.reads_ahead == most_reads_ahead) return;
  if (!std::exchange(socket.is_waiting_to_read, true)) wait_until(socket, socket.read_needs, &SocketWorker::read);
}

void SocketWorker::read(Served& socket) {
  protocol::Buffer room = read_buffers_.take();
  const auto [count, next] = socket.stream.read({room.extend(socket.read_size).position(), socket.read_size});
  room.truncate(count);
  if (count > 0) {
    IoEvent input{IoEvent::Kind::input, socket.id};
    if (count < fewest_bytes_handed_over) {
      input.bytes.append(room.view());
    } else {
      std::swap(input.bytes, room);
    }
    if (!std::exchange(socket.has_read, true)) input.text = socket.stream.certificate_name();
    ++socket.reads_ahead;
    add_event(std::move(input));
  }
  read_buffers_.give_back(std::move(room));

  socket.is_waiting_to_read = false;
  socket.read_needs = event_for(next);
  socket.has_ended_input = next == Transfer::Next::ended;
  if (socket.has_ended_input)
    add_event({.kind = IoEvent::Kind::input_ended, .socket = socket.id, .text = socket.stream.tls_failure()});
  await_input(socket);
}

// While anything is unwritten, a wait is pending or the socket has failed. Any progress is reported, because it may be
// a slow client's only sign of life.
void SocketWorker::write(Served& socket) {
  Transfer done;
  IoEvent event{IoEvent::Kind::written, socket.id};
  while (!socket.unwritten.empty() && done.next == Transfer::Next::ready) {
    done = socket.stream.write(socket.unwritten.view());
    socket.unwritten.consume(done.count);
    event.written += done.count;
  }
  if (done.next == Transfer::Next::ended)
    return add_event({.kind = IoEvent::Kind::write_failed, .socket = socket.id, .text = socket.stream.tls_failure()});
  if (socket.unwritten.empty()) {
    std::swap(event.bytes, socket.unwritten);
  } else {
    wait_until(socket, event_for(done.next), &SocketWorker::write);
  }
  if (event.written > 0) add_event(std::move(event));
}

void SocketWorker::add_event(IoEvent event) {
  if (events_.empty()) boost::asio::post(io_, [this] { report_(std::exchange(events_, {})); });
  events_.push_back(std::move(event));
}

}  // namespace leveret
