#include "server/http/session.h"

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/beast/core.hpp>
#include <boost/beast/http.hpp>
#include <boost/beast/ssl.hpp>
#include <sstream>

#include "server/definitions/import.h"
#include "server/http/dispatch.h"
#include "server/http/event_stream.h"
#include "server/http/guard.h"
#include "server/http/relay.h"
#include "server/http/sites.h"

namespace leveret::http {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
using boost::system::error_code;
using HttpsStream = asio::ssl::stream<beast::tcp_stream>;

constexpr std::uint32_t most_header_bytes = 16U << 10U;
constexpr std::chrono::seconds header_time{30};
constexpr std::chrono::seconds transfer_time{120};
constexpr std::chrono::seconds linger_time{2};

// The socket has closed, failed or timed out.
struct Disconnected : std::exception {};

Failure too_large(Status status, std::string_view what, std::size_t limit) {
  return {status, "too_large", fmt::format("the request's {} is larger than the limit of {} bytes", what, limit)};
}

void start_response(Call& call) {
  Call::Response& response = call.response;
  response.version(call.request.version());
  response.set(Header::content_type, "application/json");
  response.set(Header::cache_control, "no-store");
  response.set("X-Content-Type-Options", "nosniff");
  response.set("Content-Security-Policy",
               "default-src 'self'; frame-ancestors 'none'; form-action 'none'; base-uri 'none'");
}

void answer_failure(Call& call, const Failure& failure) {
  // A browser's EventSource tries again after a stream has ended, but never after an error.
  if (failure.status == Status::service_unavailable && call.request[Header::accept] == event_stream_type) {
    call.response.set(Header::content_type, event_stream_type);
    call.response.result(Status::ok);
    call.response.body() = fmt::format("{}: {}\n\n", event_stream_start, failure.what());
    return;
  }
  call.response.set(Header::content_type, "application/json");
  call.reply({{"error", failure.error}, {"reason", failure.what()}}, failure.status);
  // The console has its own login form, which the browser's login dialog would cover.
  if (failure.status == Status::unauthorized && call.request["X-Requested-With"].empty() && !call.target.query("token"))
    call.response.set(Header::www_authenticate, R"(Basic realm="Leveret")");
}

// The console reads this, and asks less often for what is costly.
void report_busy_time(Call& call) {
  const std::chrono::duration<double, std::milli> busy = call.busy_time();
  call.response.set("Server-Timing", fmt::format("broker;dur={:.2f}", busy.count()));
}

// Cancels the socket's reads once the time is up. A stream's own timeout would close it, too soon for close_notify.
class ReadDeadline {
 public:
  ReadDeadline(asio::ip::tcp::socket& socket, std::chrono::seconds time)
      : socket_(std::make_shared<asio::ip::tcp::socket*>(&socket)), timer_(socket.get_executor(), time) {
    timer_.async_wait([watched = std::weak_ptr(socket_)](error_code error) {
      if (const auto late = watched.lock()) std::ignore = (*late)->cancel(error);
    });
  }

 private:
  std::shared_ptr<asio::ip::tcp::socket*> socket_;  // The timer's handler may run after this object has gone.
  asio::steady_timer timer_;
};

enum class Outcome : std::uint8_t { keep_alive, close, truncated, released };

// One request and its response.
template <typename Stream>
class RequestHandler {
 public:
  RequestHandler(Stream& stream, beast::flat_buffer& input) : stream_(stream), input_(input) {
    parser_.header_limit(most_header_bytes);
    parser_.body_limit(std::numeric_limits<std::uint64_t>::max());
  }

  asio::awaitable<Outcome> run(Node& node, const Peer& peer) {
    co_await read_header();
    Call call(
        node, peer, parser_.get().base(), [this](Call::Response& response) { return send(response, false); },
        [this] { return release_socket(); });
    start_response(call);
    std::optional<Failure> failure;
    try {
      co_await answer(call);
    } catch (const Failure& thrown) {
      failure = thrown;
    } catch (const InvalidDefinitions& invalid) {
      failure = bad_request("{}", invalid.what());
    } catch (const Disconnected&) {
      is_cut_off_ = true;
    }
    node.begin_work();
    call.suspend();
    if (call.has_released_socket()) co_return Outcome::released;
    // Once part of an answer has gone, only its missing end can show that it failed.
    if (serializer_ && (is_cut_off_ || failure)) co_return Outcome::truncated;
    if (is_cut_off_ || is_relayed_) co_return Outcome::close;
    if (failure) {
      unsent_bytes_ = 0;
      answer_failure(call, *failure);
    }
    if (call.user) report_busy_time(call);
    co_await send(call.response, true);
    co_return reply_.keep_alive() ? Outcome::keep_alive : Outcome::close;
  }

 private:
  auto token() { return asio::redirect_error(asio::use_awaitable, error_); }
  SSL* tls() {
    if constexpr (std::is_same_v<Stream, HttpsStream>) return stream_.native_handle();
    return nullptr;
  }
  void expire_after(std::chrono::seconds time) { beast::get_lowest_layer(stream_).expires_after(time); }

  // The stream's own timeout is a fallback, for when the ReadDeadline falls between two reads and cancels neither.
  Task read_header() {
    const ReadDeadline deadline(beast::get_lowest_layer(stream_).socket(), header_time);
    expire_after(header_time + linger_time);
    co_await beast::http::async_read_header(stream_, input_, parser_, token());
  }

  void check_read(std::size_t most_body_bytes) const {
    using beast::http::error;
    if (error_ == error::header_limit)
      throw too_large(Status::request_header_fields_too_large, "header", most_header_bytes);
    if (error_ == error::body_limit) throw too_large(Status::payload_too_large, "body", most_body_bytes);
    const bool is_malformed =
        error_.category() == make_error_code(error::bad_target).category() && error_ != error::end_of_stream;
    if (is_malformed) throw bad_request("not an HTTP request: {}", error_.message());
    if (error_) throw Disconnected();
  }

  // The body is read only for a user who may send it.
  Task answer(Call& call) {
    check_read(0);
    call.target = Target(call.request.target());
    const Route& route = find_route(call);
    if (route.needs == Route::feed) share_with_allowed_site(call);
    Cluster* cluster = call.node.cluster;
    if (cluster != nullptr && route.scope == Route::leader && !cluster->serves_here()) {
      co_await relay(*cluster, call.peer);
      if (is_relayed_) co_return;
    }
    call.uses_broker = cluster == nullptr || (route.scope != Route::node && cluster->serves_here());
    co_await admit(call, route);
    if (!parser_.is_done()) {
      co_await read_body(route.needs == Route::anyone ? 0 : route.most_body_bytes);
      call.body = std::move(parser_.get().body());
      co_await admit(call, route);
    }
    std::optional<RunningCalls::Entry> running;
    if (call.uses_broker) running.emplace(call.node.running_calls, [&] { interrupt(call); });
    co_await dispatch(call, route);
  }

  // Returns without relaying if this node has become the leader. A request is never relayed twice, or it might go
  // round.
  Task relay(Cluster& cluster, const Peer& peer) {
    std::unique_ptr<Upstream> leader;
    if (!peer.relayed) leader = co_await cluster.open_relay(peer, tls());
    if (!leader && cluster.serves_here()) co_return;
    if (!leader) throw unavailable("no leader is serving; see /api/cluster");

    parser_.get().keep_alive(false);
    std::ostringstream start;
    start << parser_.get().base() << beast::make_printable(input_.data());
    beast::get_lowest_layer(stream_).expires_never();
    Relay<Stream> relay(stream_, *leader, transfer_time);
    is_relayed_ = co_await relay.run(start.str());
    must_close_ = true;
    if (!is_relayed_) throw unavailable("the leader went away, and may or may not have acted on the request");
  }

  // The stream frees its own reference to the TLS session. A client sends nothing more before it has its answer, so no
  // input is left behind.
  ReleasedSocket release_socket() {
    asio::ip::tcp::socket& socket = beast::get_lowest_layer(stream_).socket();
    error_code peer_is_gone;
    if (tls() != nullptr) SSL_up_ref(tls());
    return {socket.local_endpoint(peer_is_gone).protocol(), socket.release(), tls()};
  }

  // A client that is not reading its answer could otherwise keep the handler waiting for minutes.
  void interrupt(Call& call) {
    call.interrupt();
    if (is_sending_) beast::get_lowest_layer(stream_).close();
  }

  Task read_body(std::size_t limit) {
    if (parser_.content_length().value_or(0) > limit) throw too_large(Status::payload_too_large, "body", limit);
    parser_.body_limit(limit);
    expire_after(transfer_time);
    if (beast::iequals(parser_.get()[Header::expect], "100-continue")) {
      constexpr std::string_view go_on = "HTTP/1.1 100 Continue\r\n\r\n";
      co_await asio::async_write(stream_, asio::buffer(go_on), token());
    }
    input_.reserve(most_header_bytes);
    co_await beast::http::async_read(stream_, input_, parser_, token());
    check_read(limit);
  }

  Task send(Call::Response& response, bool is_last) {
    const bool is_head = parser_.get().method() == Verb::head;
    if (is_head && !is_last) {
      unsent_bytes_ += std::exchange(response.body(), {}).size();
      co_return;
    }
    if (!serializer_) {
      reply_.base() = response.base();
      const bool knows_its_end = is_last || reply_.version() >= 11;
      reply_.keep_alive(knows_its_end && parser_.is_done() && parser_.keep_alive() && !must_close_);
      if (!is_last) reply_.chunked(knows_its_end);
      if (is_last && reply_.result() != Status::no_content)
        reply_.content_length(unsent_bytes_ + response.body().size());
      serializer_.emplace(reply_);
    }
    std::string part = std::exchange(response.body(), {});
    reply_.body().data = is_head || part.empty() ? nullptr : part.data();
    reply_.body().size = is_head ? 0 : part.size();
    reply_.body().more = !is_last;
    expire_after(transfer_time);
    is_sending_ = true;
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the first part has made it.
    co_await beast::http::async_write(stream_, *serializer_, token());
    is_sending_ = false;
    if (error_ && error_ != beast::http::error::need_buffer) throw Disconnected();
  }

  Stream& stream_;
  beast::flat_buffer& input_;
  beast::http::request_parser<beast::http::string_body> parser_;
  beast::http::response<beast::http::buffer_body> reply_;
  std::optional<beast::http::response_serializer<beast::http::buffer_body>> serializer_;
  error_code error_;
  std::size_t unsent_bytes_ = 0;  // What the answer to a HEAD has left out so far.
  bool is_cut_off_ = false;
  bool is_relayed_ = false;
  bool must_close_ = false;  // A relay has taken an unknown part of the input.
  bool is_sending_ = false;
};

// Closing with input unread would reset the socket, and the client might never read why it was refused.
Task linger(beast::tcp_stream& stream) {
  error_code error;
  std::ignore = stream.socket().shutdown(asio::socket_base::shutdown_send, error);
  stream.expires_after(linger_time);
  std::string unwanted(most_header_bytes, '\0');
  while (!error)
    co_await stream.async_read_some(asio::buffer(unwanted), asio::redirect_error(asio::use_awaitable, error));
}

// Tells the client that the response is complete. SSL_RECEIVED_SHUTDOWN keeps OpenSSL from awaiting the client's alert.
Task send_close_notify(HttpsStream& stream) {
  SSL_set_shutdown(stream.native_handle(), SSL_RECEIVED_SHUTDOWN);
  stream.next_layer().expires_after(linger_time);
  error_code peer_is_gone;
  co_await stream.async_shutdown(asio::redirect_error(asio::use_awaitable, peer_is_gone));
}

template <typename Stream>
Task serve_connection(Node& node, Stream stream, Peer peer) {
  constexpr bool uses_tls = std::is_same_v<Stream, HttpsStream>;
  try {
    if constexpr (uses_tls) {
      error_code failed;
      stream.next_layer().expires_after(header_time);
      // A relayed client's stream is one between nodes, whose handshake is over.
      if (!peer.relayed) {
        co_await stream.async_handshake(asio::ssl::stream_base::server,
                                        asio::redirect_error(asio::use_awaitable, failed));
      }
      if (failed) co_return;
    }
    beast::flat_buffer input(4 * std::size_t{most_header_bytes});
    Outcome outcome = Outcome::keep_alive;
    while (outcome == Outcome::keep_alive) {
      RequestHandler<Stream> handler(stream, input);
      outcome = co_await handler.run(node, peer);
    }
    if (outcome == Outcome::released) co_return;
    if constexpr (uses_tls) {
      if (outcome == Outcome::close) co_await send_close_notify(stream);
    }
    co_await linger(beast::get_lowest_layer(stream));
  } catch (const Disconnected&) {
    co_return;
  }
}

}  // namespace

void serve(Node& node, asio::ip::tcp::socket socket, SSL* tls, Peer peer) {
  const asio::any_io_executor executor = socket.get_executor();
  beast::tcp_stream stream(std::move(socket));
  Task task = tls == nullptr ? serve_connection(node, std::move(stream), std::move(peer))
                             : serve_connection(node, HttpsStream(std::move(stream), tls), std::move(peer));
  // Anything else that is thrown, such as for damaged data, ends the broker as it would on the AMQP side.
  asio::co_spawn(executor, std::move(task), [](const std::exception_ptr& thrown) {
    if (thrown) std::rethrow_exception(thrown);
  });
}

}  // namespace leveret::http
