#include "server/net/io_thread.h"

#include <boost/asio/post.hpp>
#include <pthread.h>
#include <utility>

namespace leveret {

IoThread::IoThread(boost::asio::io_context& broker_io, std::function<void()> after_input)
    : after_input_(std::move(after_input)),
      worker_(io_,
              [this, &broker_io](std::vector<IoEvent> events) {
                boost::asio::post(broker_io,
                                  lifetime_.guard([this, batch = std::move(events)]() mutable { take(batch); }));
              }),
      thread_([this] {
        ::pthread_setname_np(::pthread_self(), "leveret-io");
        io_.run();
      }) {}

IoThread::~IoThread() {
  flush();
  boost::asio::post(io_, [this] { worker_.close_all(); });
  keeps_running_.reset();
}

SocketId IoThread::open(SocketStream stream, std::size_t read_size, Client& client) {
  const SocketId socket{++sockets_opened_};
  stream.move_to(io_);
  clients_[socket] = &client;
  send({.kind = IoCommand::Kind::open,
        .socket = socket,
        .read_size = read_size,
        .stream = std::make_unique<SocketStream>(std::move(stream))});
  return socket;
}

void IoThread::close(SocketId socket) {
  clients_.erase(socket);
  send({IoCommand::Kind::close, socket});
}

// A large batch goes early, so that the two threads work at the same time.
void IoThread::send(IoCommand command) {
  constexpr std::size_t batch_bytes = 512U << 10U;
  command_bytes_ += command.bytes.size();
  commands_.push_back(std::move(command));
  if (command_bytes_ >= batch_bytes) flush();
}

void IoThread::flush() {
  if (commands_.empty()) return;
  command_bytes_ = 0;
  boost::asio::post(io_, [this, batch = std::exchange(commands_, {})]() mutable {
    for (IoCommand& command : batch) worker_.handle(command);
  });
}

void IoThread::take(std::vector<IoEvent>& events) {
  for (IoEvent& event : events) {
    const auto client = clients_.find(event.socket);
    if (client == clients_.end()) continue;
    client->second->on_event(event);
    if (event.kind == IoEvent::Kind::input) after_input_();
  }
}

}  // namespace leveret
