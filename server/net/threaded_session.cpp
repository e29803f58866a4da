#include "server/net/threaded_session.h"

#include <utility>

#include "server/net/event_loop.h"

namespace leveret {

ThreadedSession::ThreadedSession(EventLoop& loop, IoThread& thread, SocketStream stream,
                                 const ConnectionFactory& make_connection)
    : Session(loop, stream.socket().native_handle(), make_connection),
      thread_(thread),
      socket_(thread.open(std::move(stream), loop.read_buffer().size(), *this)) {}

void ThreadedSession::serve() {
  connection_->resume();
  if (can_take_input()) take_input();
  if (connection_->state() == ServedConnection::State::dead) return close();
  if (can_write()) write();
  const Ending ending = due_ending(has_ended_input_ && input_.empty(), unwritten_bytes_ > 0);
  if (ending == Ending::everything) return close();
  if (ending == Ending::output && !std::exchange(has_ended_output_, true))
    thread_.send({IoCommand::Kind::end_output, socket_});
  if (can_take_input() || can_write()) wake();
}

void ThreadedSession::on_event(IoEvent& event) {
  wake();
  switch (event.kind) {
    case IoEvent::Kind::input:
      if (!event.text.empty()) certificate_name_ = std::move(event.text);
      input_.push_back(std::move(event.bytes));
      if (can_take_input()) take_input();
      return;
    case IoEvent::Kind::input_ended:
      tls_failure_ = std::move(event.text);
      has_ended_input_ = true;
      return;
    case IoEvent::Kind::written:
      unwritten_bytes_ -= event.written;
      return thread_.write_buffers().give_back(std::move(event.bytes));
    case IoEvent::Kind::write_failed: tls_failure_ = std::move(event.text); return close();
  }
}

std::string ThreadedSession::close_socket() {
  thread_.close(socket_);
  return tls_failure_;
}

void ThreadedSession::take_input() {
  protocol::Buffer bytes = std::move(input_.front());
  input_.erase(input_.begin());
  loop_.update_time();
  connection_->receive(bytes.view());
  thread_.send(
      {IoCommand::Kind::read_more, socket_, std::move(bytes), loop_.read_buffer().size(), !connection_->will_answer()});
}

void ThreadedSession::write() {
  protocol::Buffer bytes = thread_.write_buffers().take();
  const Slice slice = loop_.start_slice();
  do {
    const std::string_view output = connection_->output().substr(0, most_unwritten_bytes - unwritten_bytes_);
    bytes.append(output);
    unwritten_bytes_ += output.size();
    connection_->sent(output.size());
  } while (can_write() && !slice.is_out_of_time());
  thread_.send({IoCommand::Kind::write, socket_, std::move(bytes)});
}

}  // namespace leveret
