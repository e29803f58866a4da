#include "server/net/cluster/etcd_client.h"

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/core.h>
#include <sstream>

#include "server/net/cluster/etcd_json.h"

namespace leveret {
namespace {

namespace json = boost::json;
namespace beast_http = boost::beast::http;

constexpr Milliseconds longest_etcd_call{5000};
constexpr Milliseconds pause_between_watches{500};
constexpr unsigned login_refused = 401;

// A streamed answer has a line for each message.
json::value parse_answer(unsigned status, std::string_view body) {
  boost::system::error_code malformed;
  json::value answer = json::parse(body.substr(0, body.find("\n{")), malformed);
  if (!answer.is_object()) {
    throw StreamError(
        fmt::format("it is not etcd's client port, and answers {}: {:.200}", status, body.substr(0, body.find('\n'))));
  }
  if (const std::string error = etcd_json::read_error(answer); !error.empty()) throw StreamError(error);
  if (status != 200) throw StreamError(fmt::format("it answers {}", status));
  return answer;
}

}  // namespace

EtcdClient::EtcdClient(boost::asio::io_context& io, const ClusterOptions& options,
                       const ClusterCredentials& credentials, std::function<void()> on_changed)
    : io_(io),
      options_(options),
      credentials_(credentials),
      on_changed_(std::move(on_changed)),
      prefix_(fmt::format("/leveret/{}/", options.name)) {}

EtcdClient::EtcdClient(boost::asio::io_context& io, const EtcdClient& model)
    : EtcdClient(io, model.options_, model.credentials_, nullptr) {
  failures_ = model.failures_;
  token_ = model.token_;
}

template <typename T>
Async<> EtcdClient::run(Request request, std::function<T(const json::value&)> read, Callback<T> done) {
  const std::size_t failures_before = failures_;
  const std::string asked =
      fmt::format("{}://{}", address().uses_tls ? "https" : "http", Endpoint{address().host, address().port}.text());
  Answer<T> answer;
  try {
    const json::value result = co_await call(request);
    answer.value = read(result);
  } catch (const std::exception& error) {
    answer.failure = fmt::format("{}: {}", asked, error.what());
    if (failures_ == failures_before) move_on();
  }
  if (answer.value && on_changed_ && !watch_) spawn(io_, watch(watch_ = std::make_shared<SocketStream>(Socket(io_))));
  done(answer);
}

void EtcdClient::execute(const Transaction& transaction, Callback<Outcome> done) {
  const auto read = [this](const json::value& answer) { return etcd_json::read_outcome(answer, prefix_); };
  spawn(io_, run<Outcome>({"kv/txn", etcd_json::write_transaction(transaction, prefix_)}, read, std::move(done)));
}

void EtcdClient::grant_lease(std::chrono::seconds time, Callback<LeaseId> done) {
  Request request{"lease/grant"};
  request.fields["TTL"] = time.count();
  const auto read = [](const json::value& answer) { return LeaseId{etcd_json::read_number(answer, "ID")}; };
  spawn(io_, run<LeaseId>(std::move(request), read, std::move(done)));
}

void EtcdClient::renew_lease(LeaseId lease, Callback<bool> done) {
  Request request{"lease/keepalive"};
  request.fields["ID"] = std::to_string(static_cast<std::int64_t>(lease));
  const auto read = [](const json::value& answer) { return etcd_json::read_number(answer.at("result"), "TTL") > 0; };
  spawn(io_, run<bool>(std::move(request), read, std::move(done)));
}

// A call must fail early enough that the next address can still renew the lease.
Async<json::value> EtcdClient::call(const Request& request) {
  const Milliseconds time_limit = std::min(options_.lease / 2, longest_etcd_call);
  const bool logs_in = !options_.etcd.user.empty();
  if (logs_in && token_.empty()) co_await log_in();
  Response response = co_await exchange(request, time_limit);
  if (logs_in && response.status == login_refused) {
    co_await log_in();
    response = co_await exchange(request, time_limit);
  }
  co_return parse_answer(response.status, response.body);
}

// etcd checks a password with bcrypt, which is slow on purpose.
Async<> EtcdClient::log_in() {
  token_.clear();
  Request request{"auth/authenticate"};
  request.fields["name"] = options_.etcd.user;
  request.fields["password"] = credentials_.etcd_password;
  const Response response = co_await exchange(request, longest_etcd_call);
  token_ = parse_answer(response.status, response.body).at("token").as_string();
}

Async<EtcdClient::Response> EtcdClient::exchange(const Request& request, Milliseconds time_limit) {
  const std::size_t failures_before = failures_;
  const Stream stream = idle_.empty() ? std::make_shared<SocketStream>(Socket(io_)) : idle_.back();
  std::erase(idle_, stream);
  beast_http::response_parser<beast_http::string_body> parser;
  parser.eager(true);
  const Deadline deadline(*stream, time_limit);
  try {
    co_await send(*stream, request);
    for (std::string input; !parser.is_done();) {
      co_await read_more(*stream, input);
      boost::system::error_code error;
      input.erase(0, parser.put(boost::asio::buffer(input), error));
      if (error && error != beast_http::error::need_more) throw StreamError("it does not answer in HTTP");
    }
  } catch (const StreamError& error) {
    throw StreamError(deadline.cause_of(error));
  }
  if (parser.keep_alive() && failures_ == failures_before) idle_.push_back(stream);
  Response response{parser.get().result_int(), std::move(parser.get().body())};
  co_return response;
}

Async<> EtcdClient::send(SocketStream& stream, const Request& request) {
  const EtcdOptions::Address& asked = address();
  const Endpoint remote{asked.host, asked.port};
  if (!stream.socket().is_open()) {
    co_await connect(stream, remote);
    if (asked.uses_tls && credentials_.etcd_tls) stream.start_tls(credentials_.etcd_tls->new_client(asked.host));
  }
  beast_http::request<beast_http::string_body> message(beast_http::verb::post, fmt::format("/v3/{}", request.method),
                                                       11, json::serialize(request.fields));
  message.set(beast_http::field::host, remote.text());
  if (!token_.empty()) message.set(beast_http::field::authorization, token_);
  message.prepare_payload();
  const std::string bytes = (std::ostringstream() << message).str();
  co_await write_all(stream, bytes);
}

// What the events say does not matter, since a node acts only on what a transaction has read.
Async<> EtcdClient::watch(Stream stream) {
  Request request{"watch"};
  request.fields["create_request"] = etcd_json::all_keys_with(prefix_);
  try {
    co_await send(*stream, request);
    for (std::string events;; events.clear()) {
      co_await read_more(*stream, events);
      on_changed_();
    }
  } catch (const StreamError&) {
    stream->close();
  }
  co_await sleep_for(pause_between_watches);
  if (watch_ == stream) watch_.reset();
}

void EtcdClient::move_on() {
  ++failures_;
  token_.clear();
  idle_.clear();
  if (watch_) std::exchange(watch_, nullptr)->close();
}

}  // namespace leveret
