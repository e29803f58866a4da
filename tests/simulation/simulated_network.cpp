#include "tests/simulation/simulated_network.h"

#include <deque>

namespace leveret::simulation {

// One direction of a link.
struct SimulatedNetwork::Stream {
  Process sender;
  Process receiver;
  std::deque<std::optional<storage::Value>> in_flight;
  Milliseconds last_arrival{};
  World::Action accept;  // Called when the first bytes arrive.
  cluster::Link::Handlers handlers;
  std::uint64_t bytes_received = 0;
  bool is_cut = false;
  bool is_read = true;
};

class SimulatedNetwork::End final : public cluster::Link {
 public:
  End(SimulatedNetwork& network, std::shared_ptr<Stream> in, std::shared_ptr<Stream> out)
      : network_(network), in_(std::move(in)), out_(std::move(out)) {}
  // A machine that loses power sends no close.
  ~End() override {
    in_->is_read = false;
    if (!out_->sender.has_ended() || network_.world_.chance(500)) network_.transmit(out_, std::nullopt);
  }

  void start(Handlers handlers) override { in_->handlers = std::move(handlers); }
  void send(const cluster::Frame& frame) override {
    std::string bytes;
    bytes.reserve(frame.size);
    for (const storage::Value& part : frame.parts) bytes += part.bytes;
    network_.transmit(out_, storage::Value::of(std::move(bytes)));
  }
  [[nodiscard]] std::uint64_t bytes_received() const override { return in_->bytes_received; }

 private:
  SimulatedNetwork& network_;
  std::shared_ptr<Stream> in_;
  std::shared_ptr<Stream> out_;
};

SimulatedNetwork::SimulatedNetwork(World& world)
    : world_(world), failures_(world.one_of({0U, 2U, 15U})), latency_(world.one_of({1ms, 5ms, 25ms})) {}

void SimulatedNetwork::listen(const std::string& address, const Process& process, Acceptor accept) {
  listeners_.insert_or_assign(address, Listener{process, std::move(accept)});
}

std::unique_ptr<cluster::Link> SimulatedNetwork::connect(const Process& from, const std::string& address) {
  const Listener& listener = listeners_.at(address);
  const auto out = std::make_shared<Stream>(Stream{from, listener.process});
  const auto in = std::make_shared<Stream>(Stream{listener.process, from});
  out->accept = [this, accept = listener.accept, in, weak = std::weak_ptr(out)] {
    accept(std::make_unique<End>(*this, weak.lock(), in));
  };
  if (listener.process.has_ended() && world_.chance(700)) transmit(in, std::nullopt);
  return std::make_unique<End>(*this, in, out);
}

void SimulatedNetwork::transmit(const std::shared_ptr<Stream>& stream, std::optional<storage::Value> bytes) {
  if (stream->is_cut) return;
  const std::size_t from = stream->sender.machine();
  const std::size_t to = stream->receiver.machine();
  const Milliseconds blocked_until = world_.has_faults() ? blocked_until_[{from, to}] : 0ms;
  if (world_.fault(blocked_until > world_.now() ? 150 : failures_)) {
    stream->is_cut = true;
    const bool is_silent = world_.chance(500);
    world_.trace("network: a link from n{} to n{} {}", from, to, is_silent ? "falls silent" : "breaks");
    if (is_silent) return;
    bytes.reset();
  }
  const Milliseconds delay = world_.up_to(world_.fault(failures_) ? 2000ms : latency_);
  stream->last_arrival = std::max(stream->last_arrival, std::max(world_.now(), blocked_until) + delay);
  stream->in_flight.push_back(std::move(bytes));
  stream->receiver.after(stream->last_arrival - world_.now(), [this, stream] { deliver(*stream); });
}

void SimulatedNetwork::deliver(Stream& stream) {
  const std::optional<storage::Value> bytes = std::move(stream.in_flight.front());
  stream.in_flight.pop_front();
  if (stream.accept) std::exchange(stream.accept, nullptr)();
  if (!stream.is_read) return;
  if (bytes) {
    stream.bytes_received += bytes->bytes.size();
    cluster::Message message = cluster::decode(*bytes);
    if (world_.fault(failures_)) damage(message);
    stream.handlers.on_message(std::move(message));
  } else {
    stream.is_read = false;
    stream.handlers.on_closed("the connection closed");
  }
}

// A commit's entry in the key log is opaque to decode(), so the follower is the first to see that it is malformed.
void SimulatedNetwork::damage(cluster::Message& message) {
  auto* append = std::get_if<cluster::Append>(&message);
  if (append == nullptr || append->commit.changes.empty()) return;
  world_.trace("network: a commit arrives malformed");
  world_.count("malformed commits");
  storage::Commit::Change& entry = append->commit.changes.back();
  switch (world_.below(3)) {
    case 0: entry.value.reset(); break;
    case 1: entry.value = storage::Value::of("\x80"); break;
    default: ++entry.key.owner;
  }
}

}  // namespace leveret::simulation
