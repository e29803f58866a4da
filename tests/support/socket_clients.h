#pragma once

#include <boost/asio/ip/tcp.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/verb.hpp>
#include <cstdint>
#include <string>
#include <string_view>

#include "protocol/frame.h"
#include "protocol/method_codec.h"
#include "protocol/methods.h"

// Blocking clients, for tests that run a Server on real sockets. Each throws if its socket closes.
namespace leveret::test {

class LoopbackSocket {
 public:
  explicit LoopbackSocket(std::uint16_t port);

 protected:
  boost::asio::io_context io;
  boost::asio::ip::tcp::socket socket{io};
};

// Signs in as guest, and keeps its connection between requests.
class HttpSocket : private LoopbackSocket {
 public:
  using Verb = boost::beast::http::verb;
  struct Answer {
    unsigned status;
    std::string body;
  };

  using LoopbackSocket::LoopbackSocket;

  Answer request(Verb method, const std::string& path, const std::string& body = "");
  // Returns when the answer has begun to come, and reads none of it.
  void request_without_reading(Verb method, const std::string& path, const std::string& body);

 private:
  void send(Verb method, const std::string& path, const std::string& body);

  boost::beast::flat_buffer input_;
};

// Signs in as guest, and opens channel 1.
class AmqpSocket : private LoopbackSocket {
 public:
  explicit AmqpSocket(std::uint16_t port);

  void send(const auto& method, protocol::ChannelNumber channel = 1) {
    protocol::Buffer frame;
    write_method(frame, channel, method);
    write(frame.view());
  }
  // Passes over other frames. The result's views last until the next call.
  template <typename Method>
  Method await() {
    protocol::Reader arguments = await(Method::id);
    return protocol::read_method<Method>(arguments);
  }

 private:
  void write(std::string_view bytes);
  protocol::Reader await(protocol::MethodId id);

  std::string payload_;
};

}  // namespace leveret::test
