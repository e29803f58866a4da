#include "server/net/cluster/socket_link.h"

#include <boost/container/static_vector.hpp>
#include <boost/endian/buffers.hpp>
#include <deque>

#include "storage/error.h"

namespace leveret {
namespace {

using MessageSize = boost::endian::big_uint64_buf_t;

// A commit is never split, and one transaction or one message of the largest size may be in it.
constexpr std::uint64_t largest_link_message = std::uint64_t{4} << 30U;
constexpr std::size_t most_parts_per_write = 64;

// NOLINTNEXTLINE(modernize-avoid-c-arrays): a string or a vector would be zeroed before it is filled.
using Bytes = char[];

// The state that a link shares with its coroutines, which outlive it.
class LinkConnection : public std::enable_shared_from_this<LinkConnection> {
 public:
  LinkConnection(boost::asio::io_context& io, SocketStream stream) : io_(io), stream_(std::move(stream)) {}

  // The coroutines take `self` to keep the connection alive.
  Async<> call(std::shared_ptr<LinkConnection> /*self*/, const NodeProtocol& protocol, std::string address) {
    const Deadline deadline(stream_, NodeProtocol::time_limit);
    try {
      const NodeRequest request;
      if (!co_await protocol.call(stream_, address, request)) throw StreamError("it takes no followers");
      begin();
    } catch (const StreamError& error) {
      fail(deadline.cause_of(error));
    }
  }

  void set_handlers(cluster::Link::Handlers handlers) { handlers_ = std::move(handlers); }

  void begin() {
    is_connected_ = true;
    spawn(io_, receive(shared_from_this()));
    flush();
  }

  void send(const cluster::Frame& frame) {
    if (stream_.was_closed()) return;
    const MessageSize size(frame.size);
    output_.push_back(storage::Value::of({size.data(), size.data() + sizeof size}));
    output_.insert(output_.end(), frame.parts.begin(), frame.parts.end());
    flush();
  }

  void close() {
    stream_.close();
    output_.clear();
  }

  [[nodiscard]] std::uint64_t bytes_received() const { return bytes_received_; }

 private:
  void fail(const std::string& cause) {
    close();
    handlers_.on_closed(cause);
  }

  // A failure to write is reported by the reader, since no handler may be called from within send().
  void flush() {
    while (is_connected_ && !is_awaiting_room_ && !output_.empty()) {
      boost::container::static_vector<boost::asio::const_buffer, most_parts_per_write> parts;
      for (auto part = output_.begin(); part != output_.end() && parts.size() < most_parts_per_write; ++part)
        parts.push_back(boost::asio::buffer(part->bytes));
      auto [count, next] = stream_.write({parts.data(), parts.size()});
      if (next == Transfer::Next::ended) return close();
      while (!output_.empty() && count >= output_.front().bytes.size()) {
        count -= output_.front().bytes.size();
        output_.pop_front();
      }
      if (count > 0) output_.front().bytes.remove_prefix(count);
      if (next != Transfer::Next::ready) await_room(event_for(next));
    }
  }

  void await_room(Socket::wait_type event) {
    is_awaiting_room_ = true;
    stream_.socket().async_wait(event, [this, self = shared_from_this()](const boost::system::error_code&) {
      is_awaiting_room_ = false;
      flush();
    });
  }

  // A long message is read straight into its own buffer, which the commit in it goes on sharing.
  Async<> receive(std::shared_ptr<LinkConnection> /*self*/) {
    try {
      for (Transfer::Next next = Transfer::Next::wait_to_read;;) {
        co_await await_event(stream_, next);
        const bool is_direct = missing_.size() >= staging_.size();
        const Transfer read = stream_.read(is_direct ? missing_ : std::span<char>(staging_));
        next = read.next;
        bytes_received_ += read.count;
        if (is_direct) {
          advance(read.count);
        } else {
          take({staging_.data(), read.count});
        }
      }
    } catch (const StreamError& error) {
      fail(error.what());
    }
  }

  void take(std::string_view bytes) {
    while (!bytes.empty() && !stream_.was_closed()) {
      const std::size_t count = bytes.copy(missing_.data(), missing_.size());
      bytes.remove_prefix(count);
      advance(count);
    }
  }

  void advance(std::size_t count) {
    missing_ = missing_.subspan(count);
    if (!missing_.empty()) return;
    const std::size_t size = size_.value();
    if (message_) {
      missing_ = size_bytes();
      const std::string_view bytes(message_.get(), size);
      return deliver({std::move(message_), bytes});
    }
    if (size == 0 || size > largest_link_message) throw StreamError("it sent a message of an impossible size");
    message_ = std::make_shared_for_overwrite<Bytes>(size);
    missing_ = {message_.get(), size};
  }

  void deliver(const storage::Value& bytes) const {
    cluster::Message message;
    try {
      message = cluster::decode(bytes);
    } catch (const storage::Error&) {
      throw StreamError("it sent a malformed message");
    }
    handlers_.on_message(std::move(message));
  }

  [[nodiscard]] std::span<char> size_bytes() { return {reinterpret_cast<char*>(size_.data()), sizeof size_}; }

  boost::asio::io_context& io_;
  SocketStream stream_;
  cluster::Link::Handlers handlers_;
  bool is_connected_ = false;

  std::deque<storage::Value> output_;
  bool is_awaiting_room_ = false;

  std::array<char, TlsStream::record_bytes> staging_{};
  MessageSize size_{0};
  std::shared_ptr<Bytes> message_;          // Null while the size is being read.
  std::span<char> missing_ = size_bytes();  // The rest of the size or of the message.
  std::uint64_t bytes_received_ = 0;
};

class SocketLink final : public cluster::Link {
 public:
  // `start` is called once the handlers are set.
  SocketLink(std::shared_ptr<LinkConnection> connection, std::function<void()> start)
      : connection_(std::move(connection)), start_(std::move(start)) {}
  ~SocketLink() override { connection_->close(); }

  void start(Handlers handlers) override {
    connection_->set_handlers(
        {lifetime_.guard(std::move(handlers.on_message)), lifetime_.guard(std::move(handlers.on_closed))});
    start_();
  }
  void send(const cluster::Frame& frame) override { connection_->send(frame); }
  [[nodiscard]] std::uint64_t bytes_received() const override { return connection_->bytes_received(); }

 private:
  std::shared_ptr<LinkConnection> connection_;
  std::function<void()> start_;
  Lifetime lifetime_;
};

}  // namespace

std::unique_ptr<cluster::Link> open_link(boost::asio::io_context& io, const NodeProtocol& protocol,
                                         const std::string& address) {
  const auto connection = std::make_shared<LinkConnection>(io, SocketStream(Socket(io)));
  return std::make_unique<SocketLink>(connection, [&io, &protocol, address, connection] {
    spawn(io, connection->call(connection, protocol, address));
  });
}

std::unique_ptr<cluster::Link> adopt_link(boost::asio::io_context& io, SocketStream stream) {
  const auto connection = std::make_shared<LinkConnection>(io, std::move(stream));
  return std::make_unique<SocketLink>(connection, [connection] { connection->begin(); });
}

}  // namespace leveret
