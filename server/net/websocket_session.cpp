#include "server/net/websocket_session.h"

#include <boost/beast/websocket/stream.hpp>

#include "server/base/log.h"
#include "server/net/async_stream.h"
#include "server/net/event_loop.h"
#include "server/net/local_session.h"

namespace leveret {
namespace {

namespace beast = boost::beast;
using boost::system::error_code;

class WebSocketSession final : public LocalSession {
 public:
  WebSocketSession(EventLoop& loop, SocketStream stream, const ConnectionFactory& make_connection)
      : LocalSession(loop, std::move(stream), make_connection), websocket_(stream_) {
    websocket_.binary(true);
    websocket_.auto_fragment(false);
    websocket_.read_message_max(0);  // The connection has its own limits, and takes a message as it comes.
  }

  void accept(const beast::http::request_header<>& upgrade, std::string subprotocol) {
    websocket_.set_option(beast::websocket::stream_base::decorator(
        [subprotocol = std::move(subprotocol)](beast::websocket::response_type& response) {
          response.set(beast::http::field::server, "Leveret");
          response.set(beast::http::field::sec_websocket_protocol, subprotocol);
        }));
    websocket_.async_accept(beast::http::request<beast::http::empty_body>(upgrade), then([this](error_code error) {
                              if (error) return close();
                              is_reading_ = is_writing_ = false;
                            }));
  }

  void serve() override {
    connection_->resume();
    const ServedConnection::State state = connection_->state();
    if (state == ServedConnection::State::dead || (has_ended_input_ && !connection_->is_blocked())) return close();
    if (!is_writing_ && connection_->has_output()) write();
    if (!is_writing_ && state == ServedConnection::State::finished) say_goodbye();
    if (!is_reading_ && !has_ended_input_ && connection_->wants_input()) read();
  }

 private:
  static constexpr std::size_t smallest_read = 512;
  static constexpr std::size_t largest_read = 64U << 10U;

  // A handler that keeps the session alive, does nothing once it is closed, and otherwise has it served.
  template <typename Handler>
  struct Completion {
    void operator()(error_code error, std::same_as<std::size_t> auto... count) {
      if (!session->connection_) return;
      session->wake();
      session->loop_.update_time();
      handle(error, count...);
    }

    std::shared_ptr<WebSocketSession> session;
    Handler handle;
  };
  template <typename Handler>
  Completion<Handler> then(Handler handle) {
    return {std::static_pointer_cast<WebSocketSession>(shared_from_this()), std::move(handle)};
  }

  // The buffer is held while the client is idle, so it is only as large as the last read suggests.
  void read() {
    is_reading_ = true;
    websocket_.async_read_some(boost::asio::buffer(input_), then([this](error_code error, std::size_t count) {
                                 is_reading_ = false;
                                 has_ended_input_ = error.failed();
                                 if (count > 0 && websocket_.got_text()) return refuse_text();
                                 connection_->receive({input_.data(), count});
                                 const std::size_t size = std::clamp(count * 4, smallest_read, largest_read);
                                 if (count == input_.size() || size < input_.size() / 2)
                                   input_ = std::vector<char>(size);
                                 if (connection_->wants_input() && !has_ended_input_) read();
                               }));
  }

  // The bytes are copied because the connection may move them while they are being written.
  void write() {
    is_writing_ = true;
    output_ = connection_->output();
    websocket_.async_write(boost::asio::buffer(output_), then([this](error_code error, std::size_t) {
                             if (error) return close();
                             is_writing_ = false;
                             connection_->sent(std::exchange(output_, {}).size());
                             output_.shrink_to_fit();
                           }));
  }

  void refuse_text() {
    log::peer_warning("dropping {}: it sent a WebSocket message that is not binary",
                      connection_->client().peer.address);
    close();
  }

  void say_goodbye() {
    is_writing_ = true;
    websocket_.async_close(beast::websocket::close_code::normal, then([this](error_code) { close(); }));
  }

  beast::websocket::stream<AsyncStream, false> websocket_;
  std::vector<char> input_ = std::vector<char>(smallest_read);
  std::string output_;
  // Both are true until the upgrade is answered.
  bool is_reading_ = true;
  bool is_writing_ = true;
  bool has_ended_input_ = false;
};

}  // namespace

std::shared_ptr<Session> make_websocket_session(EventLoop& loop, SocketStream stream,
                                                const ConnectionFactory& make_connection,
                                                const beast::http::request_header<>& upgrade, std::string subprotocol) {
  const auto session = std::make_shared<WebSocketSession>(loop, std::move(stream), make_connection);
  session->accept(upgrade, std::move(subprotocol));
  return session;
}

}  // namespace leveret
