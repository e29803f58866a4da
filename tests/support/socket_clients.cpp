#include "tests/support/socket_clients.h"

#include <array>
#include <boost/asio/read.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

#include "common/base64.h"

namespace leveret::test {

namespace asio = boost::asio;
namespace beast = boost::beast;

LoopbackSocket::LoopbackSocket(std::uint16_t port) {
  socket.connect({asio::ip::address_v4::loopback(), port});
  socket.set_option(asio::ip::tcp::no_delay(true));
}

HttpSocket::Answer HttpSocket::request(Verb method, const std::string& path, const std::string& body) {
  send(method, path, body);
  beast::http::response<beast::http::string_body> response;
  beast::http::read(socket, input_, response);
  return {response.result_int(), std::move(response.body())};
}

void HttpSocket::request_without_reading(Verb method, const std::string& path, const std::string& body) {
  send(method, path, body);
  socket.wait(asio::socket_base::wait_read);
}

void HttpSocket::send(Verb method, const std::string& path, const std::string& body) {
  beast::http::request<beast::http::string_body> message(method, path, 11, body);
  message.set(beast::http::field::authorization, "Basic " + to_base64("guest:guest"));
  message.prepare_payload();
  beast::http::write(socket, message);
}

AmqpSocket::AmqpSocket(std::uint16_t port) : LoopbackSocket(port) {
  using namespace protocol;
  using namespace std::string_view_literals;
  write(protocol_header);
  await<ConnectionStart>();
  send(ConnectionStartOk{{}, "PLAIN", {"\0guest\0guest"sv}, "en_US"}, 0);
  await<ConnectionTune>();
  send(ConnectionTuneOk{}, 0);
  send(ConnectionOpen{"/"}, 0);
  send(ChannelOpen{});
  await<ChannelOpenOk>();
}

void AmqpSocket::write(std::string_view bytes) { asio::write(socket, asio::buffer(bytes)); }

protocol::Reader AmqpSocket::await(protocol::MethodId id) {
  while (true) {
    std::array<char, protocol::frame_overhead - 1> header{};
    asio::read(socket, asio::buffer(header));
    protocol::Reader fields({header.data(), header.size()});
    const auto type = protocol::FrameType{fields.integer<std::uint8_t>()};
    std::ignore = fields.integer<protocol::ChannelNumber>();
    payload_.resize(fields.integer<std::uint32_t>() + 1);
    asio::read(socket, asio::buffer(payload_));
    payload_.pop_back();
    protocol::Reader arguments(payload_);
    if (type == protocol::FrameType::method && arguments.integer<protocol::MethodId>() == id) return arguments;
  }
}

}  // namespace leveret::test
