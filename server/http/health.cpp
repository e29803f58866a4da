#include "server/http/health.h"

#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <memory>

namespace leveret {
namespace {

namespace http = boost::beast::http;
using boost::system::error_code;

constexpr std::chrono::seconds request_time{10};

struct Request {
  explicit Request(Socket accepted) : socket(std::move(accepted)), deadline(socket.get_executor(), request_time) {}

  Socket socket;
  boost::asio::steady_timer deadline;
  boost::beast::flat_buffer buffer;
  http::request_parser<http::empty_body> parser;
  http::response<http::string_body> response;
};

http::status status_for(const error_code& error, const http::request<http::empty_body>& request) {
  if (error) return http::status::bad_request;
  const std::string_view target = request.target();
  if (target.substr(0, target.find('?')) != "/health") return http::status::not_found;
  const bool reads = request.method() == http::verb::get || request.method() == http::verb::head;
  return reads ? http::status::ok : http::status::method_not_allowed;
}

void respond(const std::shared_ptr<Request>& request, http::status status) {
  auto& response = request->response;
  response.result(status);
  response.keep_alive(false);
  response.set(http::field::content_type, "application/json");
  if (status == http::status::method_not_allowed) response.set(http::field::allow, "GET, HEAD");
  response.body() =
      status == http::status::ok ? R"({"status":"ok"})" : R"({"error":")" + std::string(response.reason()) + R"("})";
  response.prepare_payload();
  if (request->parser.get().method() == http::verb::head) response.body().clear();
  http::async_write(request->socket, response, [request](const error_code&, std::size_t) {});
}

}  // namespace

void serve_health(Socket socket) {
  const auto request = std::make_shared<Request>(std::move(socket));
  request->deadline.async_wait([weak = std::weak_ptr(request)](const error_code&) {
    if (const auto slow = weak.lock()) slow->socket.close();
  });
  http::async_read_header(
      request->socket, request->buffer, request->parser,
      [request](const error_code& error, std::size_t) { respond(request, status_for(error, request->parser.get())); });
}

}  // namespace leveret
