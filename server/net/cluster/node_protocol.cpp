#include "server/net/cluster/node_protocol.h"

#include <boost/url/authority_view.hpp>
#include <fmt/core.h>
#include <netinet/tcp.h>

#include "server/access/secrets.h"
#include "server/base/random.h"
#include "storage/coding.h"
#include "storage/data_directory.h"

namespace leveret {
namespace {

using storage::put_bytes;
using storage::put_numbers;

// A greeting is the mark, one byte each for the protocol's version, the stored format's and TLS, and the challenge.
constexpr std::string_view greeting_mark = "LEVERET\n";
constexpr char protocol_version = 1;
constexpr std::size_t challenge_bytes = 32;
constexpr std::size_t largest_request = 16U << 10U;

Async<std::string> read_greeting(SocketStream& stream) {
  std::string greeting = co_await read_exactly(stream, greeting_mark.size());
  if (greeting != greeting_mark) throw StreamError("it does not speak Leveret's cluster protocol");
  greeting += co_await read_exactly(stream, 3 + challenge_bytes);
  co_return greeting;
}

std::string encode(const NodeRequest& request) {
  std::string fields;
  put_numbers(fields, static_cast<std::uint8_t>(request.kind));
  if (const Peer& client = request.client; client.relayed) {
    for (const Endpoint* end : {&client.remote, &client.local}) {
      put_bytes(fields, end->host);
      put_numbers(fields, end->port);
    }
    put_numbers(fields, client.uses_tls);
    put_bytes(fields, client.relayed->certificate_name);
    put_bytes(fields, client.relayed->advertised.view().bytes());
  }
  std::string frame;
  put_bytes(frame, fields);
  return frame;
}

// Returns nullopt until the request is whole. Bytes after the known fields are ignored, so that a release can add some.
std::optional<NodeRequest> decode_request(std::string_view frame) try {
  storage::Decoder in(storage::Decoder(frame).bytes());
  NodeRequest request{static_cast<NodeRequest::Kind>(in.number_below(4))};
  if (request.kind == NodeRequest::Kind::follow) return request;
  Peer& client = request.client;
  for (Endpoint* end : {&client.remote, &client.local})
    *end = {std::string(in.bytes()), static_cast<std::uint16_t>(in.number())};
  client.address = client.remote.text();
  client.uses_tls = in.number() != 0;
  client.relayed = std::make_shared<RelayedClient>(
      RelayedClient{std::string(in.bytes()), protocol::Table(protocol::TableView(in.bytes()))});
  return request;
} catch (const storage::Error&) {
  return std::nullopt;
}

Endpoint endpoint_in(const std::string& address) {
  const auto site = boost::urls::parse_authority(address);
  if (!site) throw StreamError("its address is malformed");
  return {site->host_address(), site->port_number()};
}

}  // namespace

NodeProtocol::NodeProtocol(const ClusterOptions& options, std::string secret)
    : options_(options), secret_(std::move(secret)) {
  if (options.uses_tls) tls_ = TlsContext::with_shared_key(prove("tls", ""));
}

Async<bool> NodeProtocol::call(SocketStream& stream, std::string address, NodeRequest request) const {
  const Endpoint remote = endpoint_in(address);
  co_await connect(stream, remote);
  keep_alive(stream);
  const std::string theirs = co_await read_greeting(stream);
  const std::string ours = make_greeting();
  const std::string reply = ours + prove("caller", theirs + ours);
  co_await write_all(stream, reply);
  // This follows the reply, so that the other node can name a mismatch too.
  check_greeting(theirs, request.kind == NodeRequest::Kind::follow);
  const std::string proof = co_await read_exactly(stream, signature_bytes);
  if (!are_same_secret(proof, prove("callee", theirs + ours)))
    throw StreamError("it has another secret or --cluster-name");

  if (tls_) stream.start_tls(tls_->new_client(remote.host));
  const std::string frame = encode(request);
  co_await write_all(stream, frame);
  std::string verdict;
  co_await read_more(stream, verdict);
  co_return verdict == "y";
}

// A caller that has not proved the secret gets no proof, which would let anyone who can connect test guesses.
Async<NodeRequest> NodeProtocol::receive_call(SocketStream& stream) const {
  keep_alive(stream);
  const std::string ours = make_greeting();
  co_await write_all(stream, ours);
  const std::string theirs = co_await read_greeting(stream);
  const std::string proof = co_await read_exactly(stream, signature_bytes);
  check_greeting(theirs, false);
  const bool is_proved = are_same_secret(proof, prove("caller", ours + theirs));
  const std::string reply = is_proved ? prove("callee", ours + theirs) : std::string(signature_bytes, '\0');
  co_await write_all(stream, reply);
  if (!is_proved) throw StreamError("it has another secret or --cluster-name");

  if (tls_) stream.start_tls(tls_->new_server());
  for (std::string frame; frame.size() < largest_request;) {
    co_await read_more(stream, frame);
    if (std::optional<NodeRequest> request = decode_request(frame)) co_return std::move(*request);
  }
  throw StreamError("its request is malformed");
}

Async<> NodeProtocol::answer(SocketStream& stream, bool accepts) { return write_all(stream, accepts ? "y" : "n"); }

std::string NodeProtocol::make_greeting() const {
  return std::string(greeting_mark) + protocol_version + char{storage::format_version} + (tls_ ? '\1' : '\0') +
         random_bytes(challenge_bytes);
}

// A node can open data of an earlier format but not of a later one, so followers are upgraded before their leader.
void NodeProtocol::check_greeting(std::string_view greeting, bool may_receive_records) const {
  const std::string_view fields = greeting.substr(greeting_mark.size());
  if (fields[0] != protocol_version) {
    throw StreamError(
        fmt::format("it speaks version {} of the cluster protocol, not {}", +fields[0], +protocol_version));
  }
  if (may_receive_records && fields[1] > storage::format_version) {
    throw StreamError(fmt::format("it stores format {}, so this node must be upgraded", +fields[1]));
  }
  if ((fields[2] != 0) != tls_.has_value()) throw StreamError("only one of the two nodes has --cluster-tls");
}

std::string NodeProtocol::prove(std::string_view purpose, std::string_view greetings) const {
  return signature_of(fmt::format("{} {} {}", purpose, options_.name, greetings), secret_);
}

// A relayed client may have no heartbeats, and must not keep its messages for ever after its node's machine has died.
void NodeProtocol::keep_alive(SocketStream& stream) const {
  const auto set = [&](int level, int option, int value) {
    ::setsockopt(stream.socket().native_handle(), level, option, &value, sizeof value);
  };
  const auto seconds = static_cast<int>(std::chrono::ceil<std::chrono::seconds>(options_.lease).count());
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, seconds);
  set(IPPROTO_TCP, TCP_KEEPINTVL, seconds);
  set(IPPROTO_TCP, TCP_KEEPCNT, 4);
}

}  // namespace leveret
