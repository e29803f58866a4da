#include "server/broker/trace.h"

#include "server/broker/broker.h"
#include "server/exchanges/built_in.h"
#include "server/message/annotations.h"

namespace leveret::trace {
namespace {

using protocol::FieldWriter;
using protocol::Property;

// A message with many thousands of queues or keys must still fit its header into one frame.
constexpr std::size_t most_listed_bytes = 16U << 10U;
constexpr std::size_t most_property_bytes = 64U << 10U;

void write_list(FieldWriter& out, std::string_view name, const std::vector<std::string_view>& items) {
  out.name(name).array([&] {
    std::size_t bytes = 0;
    for (const std::string_view item : items) {
      bytes += item.size() + 5;
      if (bytes > most_listed_bytes) return;
      out.text(item);
    }
  });
}

void write_properties(FieldWriter& out, const protocol::Properties& properties) {
  for (std::size_t index = 0; index < protocol::property_names.size(); ++index) {
    const auto property = static_cast<Property>(index);
    const std::string_view bytes = properties[property];
    if (!properties.has(property) || bytes.size() > most_property_bytes) continue;
    out.name(protocol::property_names.at(index));
    switch (property) {
      case Property::headers: out.table(properties.headers()); break;
      case Property::delivery_mode:
      case Property::priority: out.int32(protocol::load_integer<std::uint8_t>(bytes.data())); break;
      case Property::timestamp: out.integer(protocol::load_integer<std::int64_t>(bytes.data())); break;
      default: out.text(bytes);
    }
  }
}

void write_party(FieldWriter& out, const Party& party) {
  out.name("connection").text(party.connection).name("channel").int32(party.channel).name("user").text(party.user);
}

// One step of a message's way. It keeps its place among the host's traces, ahead of the steps that it causes.
class Step {
 public:
  Step(VirtualHost& host, const Message& message)
      : host_(host), message_(message), position_(host.deferred_publisher().position()) {}

  PublishResult route(const Routing& route) {
    const Router::RecordingScope recording(host_.router(), reached_);
    return route();
  }

  void write_routing(FieldWriter& out, const PublishResult& result) const {
    write_list(out, "routed_queues", reached_);
    out.name("outcome").text(outcome_of(result));
    if (!result.refused) return;
    const protocol::MaybeError& error = host_.router().error();
    const std::string_view refusal =
        result.conflicts && !result.routed ? "a condition did not hold" : "a queue is full";
    out.name("reason").text((result.invalid || result.answered) && error ? error->cause() : refusal);
  }

  // The routing key is `kind`, a dot, and as much of `name` as fits.
  void send(std::string_view kind, std::string_view name, const std::function<void(FieldWriter&)>& add_headers) const {
    const Exchange* exchange = host_.find_exchange(trace_exchange);
    if (exchange == nullptr || !exchange->has_bindings() || annotation::has(message_, annotation::trace)) return;
    const auto headers = protocol::Table::build([&](FieldWriter& out) {
      out.name("exchange_name").text(message_.exchange());
      write_list(out, "routing_keys", annotation::all_keys(message_));
      out.name("properties").table([&] { write_properties(out, protocol::Properties::of(message_.properties())); });
      out.name("node").text(host_.broker().node_name()).name("vhost").text(host_.name());
      add_headers(out);
    });
    protocol::Properties properties;
    properties.set(Property::headers, headers.view().bytes());
    protocol::Buffer encoded;
    properties.write(encoded);
    const std::string key = fmt::format("{}.{}", kind, name).substr(0, protocol::max_short_string);
    static const auto annotations =
        protocol::Table::build([](FieldWriter& out) { out.name(annotation::trace).array([] {}); });
    const Envelope envelope{trace_exchange, key, encoded.view(), annotations.view()};
    // Otherwise a full host would store the bodies that it refuses.
    host_.deferred_publisher().insert(position_, host_.quota().is_out_of_bytes()
                                                     ? Message::create(envelope, {}, "")
                                                     : Message::with_body_of(message_, envelope, {}));
  }

 private:
  [[nodiscard]] std::string_view outcome_of(const PublishResult& result) const {
    if (result.refused) return "refused";
    if (!reached_.empty()) return "routed";
    return result.is_taken() ? "kept" : "unroutable";
  }

  VirtualHost& host_;
  const Message& message_;
  std::size_t position_;
  std::vector<std::string_view> reached_;
};

}  // namespace

PublishResult publish(VirtualHost& host, const Party& publisher, const Message& message, const Routing& route) {
  Step step(host, message);
  const PublishResult result = step.route(route);
  step.send("publish", message.exchange(), [&](FieldWriter& out) {
    write_party(out, publisher);
    step.write_routing(out, result);
  });
  return result;
}

PublishResult release(Exchange& exchange, const Message& message, const Routing& route) {
  Step step(exchange.host(), message);
  const PublishResult result = step.route(route);
  step.send("release", exchange.name(), [&](FieldWriter& out) { step.write_routing(out, result); });
  return result;
}

PublishResult dead_letter(const Queue& source, const Message& message, DeathReason reason, bool is_first_offer,
                          const Routing& route) {
  Step step(host_of(source), message);
  const PublishResult result = step.route(route);
  if (!is_first_offer && !result.is_taken()) return result;
  step.send("dead-letter", source.name(), [&](FieldWriter& out) {
    const std::optional<DeadLetterTarget>& target = source.settings().dead_letter;
    out.name("reason").text(name_of(reason));
    if (target) out.name("dead_letter_exchange").text(target->exchange);
    if (target && target->routing_key) out.name("dead_letter_routing_key").text(*target->routing_key);
    step.write_routing(out, {.routed = result.is_taken()});
  });
  return result;
}

void deliver(const Queue& queue, const Party& consumer, const Message& message, bool redelivered) {
  Step(host_of(queue), message).send("deliver", queue.name(), [&](FieldWriter& out) {
    write_party(out, consumer);
    out.name("redelivered").int32(redelivered ? 1 : 0);
  });
}

void drop(const Queue& queue, const Message& message, DropReason reason) {
  Step(host_of(queue), message).send("drop", queue.name(), [&](FieldWriter& out) {
    out.name("reason").text(drop_reasons.at(static_cast<std::size_t>(reason)));
  });
}

}  // namespace leveret::trace
