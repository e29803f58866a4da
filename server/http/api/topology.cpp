// What a picture of a virtual host needs, at a small part of the cost of three whole lists.

#include <numeric>

#include "server/http/api/handlers.h"
#include "server/http/exchange_kinds.h"
#include "server/http/json_text.h"
#include "server/http/walks.h"
#include "server/paging/paged_backlog.h"

namespace leveret::http {
namespace {

void add_unless_zero(json::object& object, std::string_view name, auto figure) {
  if (figure > 0) object[name] = figure;
}

json::object exchange_box_json(const Call& call, Exchange& exchange) {
  json::object object{{"name", exchange.name()}, {"type", exchange.definition().type}};
  add_unless_zero(object, "rate_in", rounded(exchange.flow().in.read(call.now()).rate));
  add_unless_zero(object, "rate_out", rounded(exchange.flow().out.read(call.now()).rate));
  if (const auto& alternate = exchange.alternate()) object["alternate_exchange"] = *alternate;
  if (is_cache(exchange)) object["cached_keys"] = exchange.kept_messages().size();
  if (is_delaying(exchange)) object["messages_delayed"] = exchange.delayed_messages().count();
  return object;
}

json::object queue_box_json(const Call& call, Queue& queue) {
  const QueueSettings& settings = queue.settings();
  const QueueStatistics& statistics = queue.statistics();
  json::object object{{"name", queue.name()}, {"type", queue.definition().type}};
  add_unless_zero(object, "messages_ready", queue.ready_count());
  add_unless_zero(object, "messages_delayed", queue.retry_count());
  add_unless_zero(object, "consumers", queue.consumers().count());
  add_unless_zero(object, "rate_in", rounded(statistics.traffic.meter(Traffic::publish).read(call.now()).rate));
  if (const auto& losses = statistics.losses)
    add_unless_zero(object, "dead_lettered", std::reduce(losses->dead_letters.begin(), losses->dead_letters.end()));
  if (queue.consumers().are_paused()) object["paused"] = true;
  if (settings.message_ttl != Milliseconds::max()) object["message_ttl"] = settings.message_ttl.count();
  if (const auto& target = settings.dead_letter) {
    object["dead_letter_exchange"] = target->exchange;
    if (target->routing_key) object["dead_letter_routing_key"] = *target->routing_key;
  }
  return object;
}

}  // namespace

Task show_topology(Call& call) {
  const Names host = call.host_names();
  bool has_item = false;
  const auto start = [&](std::string_view text) {
    call.write(text);
    has_item = false;
  };
  const auto add = [&](const json::object& item) {
    if (std::exchange(has_item, true)) call.write(",");
    call.write_json(item);
  };
  start(R"({"exchanges":[)");
  co_await each_exchange(call, host, [&](Exchange& exchange) { add(exchange_box_json(call, exchange)); });
  start(R"(],"queues":[)");
  co_await each_queue(call, host, [&](Queue& queue) { add(queue_box_json(call, queue)); });
  start(R"(],"bindings":[)");
  co_await each_binding(call, host, [&](const Binding& binding) {
    const char* kind = binding.destination.kind() == Destination::Kind::queue ? "queue" : "exchange";
    add({{"source", binding.source.name()}, {kind, binding.destination.name()}, {"key", binding.key}});
  });
  call.write("]}");
}

}  // namespace leveret::http
