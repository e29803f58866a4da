#include "server/http/walks.h"

#include "server/topology/reply_address.h"

namespace leveret::http {
namespace {

// Returns the first possible name after `name`, in byte order.
std::string successor(std::string_view name) { return std::string(name) + '\0'; }

Destination* first_from(Call& call, const std::string& host_name, Destination::Kind kind, std::string_view name) {
  VirtualHost* host = call.broker().find_host(host_name);
  if (host == nullptr) return nullptr;
  DestinationsByName& all = kind == Destination::Kind::queue ? host->queues() : host->exchanges();
  const auto first = all.lower_bound(name, NameOrder());
  return first != all.end() ? &*first : nullptr;
}

template <typename T>
Task each_named(Call& call, Names hosts, Destination::Kind kind, std::function<void(T&)> visit) {
  for (const std::string& host : hosts) {
    std::string next;
    while (Destination* one = first_from(call, host, kind, next)) {
      next = successor(one->name());
      if (!is_reply_address(one->name())) visit(static_cast<T&>(*one));
      if (call.is_turn_over()) co_await call.pause();
    }
  }
}

template <typename Map>
Task each_in(Call& call, const Map& map, auto visit) {
  typename Map::key_type last;
  for (auto next = map.begin(); next != map.end(); next = map.upper_bound(last)) {
    last = next->first;
    visit(*next->second);
    if (call.is_turn_over()) co_await call.pause();
  }
}

// `bindings_of` returns the bindings to visit. The queue or exchange is looked up again after each pause.
Task each_binding_of(Call& call, std::string host, Destination* end, auto bindings_of,
                     std::function<void(Binding&)> visit) {
  const std::string name = end->name();
  const Destination::Kind kind = end->kind();
  for (std::uint64_t last = 0; end != nullptr; end = find_destination(call.broker().find_host(host), kind, name)) {
    auto& bindings = bindings_of(*end);
    for (auto next = bindings.upper_bound(last, MadeEarlier()); !call.is_turn_over(); ++next) {
      if (next == bindings.end()) co_return;
      last = next->serial;
      if (next->is_kept) visit(*next);
    }
    co_await call.pause();
  }
}

}  // namespace

Destination* find_destination(VirtualHost* host, Destination::Kind kind, std::string_view name) {
  if (host == nullptr || is_reply_address(name)) return nullptr;
  return kind == Destination::Kind::queue ? static_cast<Destination*>(host->find_queue(name))
                                          : host->find_exchange(name);
}

Task each_queue(Call& call, Names hosts, std::function<void(Queue&)> visit) {
  return each_named(call, std::move(hosts), Destination::Kind::queue, std::move(visit));
}

Task each_exchange(Call& call, Names hosts, std::function<void(Exchange&)> visit) {
  return each_named(call, std::move(hosts), Destination::Kind::exchange, std::move(visit));
}

Task each_binding(Call& call, Names hosts, std::function<void(Binding&)> visit) {
  for (const std::string& host : hosts) {
    std::string next;
    while (Destination* source = first_from(call, host, Destination::Kind::exchange, next)) {
      next = successor(source->name());
      co_await each_binding_from(call, static_cast<Exchange&>(*source), visit);
    }
  }
}

Task each_binding_from(Call& call, Exchange& source, std::function<void(Binding&)> visit) {
  const auto outbound = [](Destination& end) -> auto& { return static_cast<Exchange&>(end).bindings(); };
  return each_binding_of(call, source.host().name(), &source, outbound, std::move(visit));
}

Task each_binding_to(Call& call, VirtualHost& host, Destination& destination, std::function<void(Binding&)> visit) {
  const auto inbound = [](Destination& end) -> auto& { return end.inbound_bindings(); };
  return each_binding_of(call, host.name(), &destination, inbound, std::move(visit));
}

Task each_user(Call& call, std::function<void(const User&)> visit) {
  return each_in(call, call.broker().users().all(), std::move(visit));
}

Task each_connection(Call& call, std::function<void(const ClientConnection&)> visit) {
  return each_in(call, call.node.connections.all(), std::move(visit));
}

Task each_channel(Call& call, std::function<void(const ClientConnection&, const ChannelDetails&)> visit) {
  const auto& open = call.node.connections.all();
  ConnectionRegistry::Key last;
  for (auto next = open.begin(); next != open.end(); next = open.upper_bound(last)) {
    last = next->first;
    const std::vector<std::uint16_t> numbers = next->second->channel_numbers();
    for (const std::uint16_t number : numbers) {
      next = open.find(last);
      if (next == open.end()) break;
      if (const auto channel = next->second->channel_details(number)) visit(*next->second, *channel);
      if (call.is_turn_over()) co_await call.pause();
    }
  }
}

}  // namespace leveret::http
