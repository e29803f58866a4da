#include "common/percent_encoding.h"
#include "server/http/api/definition_json.h"
#include "server/http/api/handlers.h"
#include "server/http/listing.h"
#include "server/http/walks.h"

namespace leveret::http {
namespace {

// Tells apart the bindings between one source and one destination.
std::string properties_key(std::string_view key, protocol::TableView sorted_arguments) {
  if (sorted_arguments.empty()) return key.empty() ? "~" : form_encoded(key);
  return fmt::format("{}~{:x}", form_encoded(key), NameHash()(sorted_arguments.bytes()));
}

json::object binding_json(const Binding& binding) {
  json::object object = definition_json(binding);
  object["properties_key"] = properties_key(binding.key, binding.arguments.view());
  return object;
}

void list_binding(Listing& listing, const Binding& binding) {
  listing.add(binding.destination.name(), [&] { return binding_json(binding); });
}

void list_default_binding(Listing& listing, Queue& queue) {
  list_binding(listing, {*host_of(queue).find_exchange(""), queue, queue.name(), {}});
}

Destination::Kind destination_kind(const Call& call) {
  return call.target.has("queue") ? Destination::Kind::queue : Destination::Kind::exchange;
}

std::string destination_name(const Call& call) {
  return call.target.has("queue") ? call.target["queue"] : call.exchange_name();
}

Destination& destination_in_path(const Call& call) {
  return found(find_destination(&call.host(), destination_kind(call), destination_name(call)));
}

// Returns null if the queue or exchange is absent. As on RabbitMQ, listing its bindings is then no error, because tools
// ask about queues that may have gone, and stop at a 404.
Destination* find_listed_end(const Call& call) {
  if (call.broker().find_host(call.target["vhost"]) == nullptr) return nullptr;
  return find_destination(&call.host(), destination_kind(call), destination_name(call));
}

// The binding is looked up again after the last pause, so the returned pointer is valid until the caller next awaits.
boost::asio::awaitable<Binding*> binding_in_path(Call& call) {
  const std::string source = call.exchange_name("source");
  const std::string& wanted = call.target["properties"];
  std::optional<std::pair<std::string, protocol::Table>> terms;
  co_await each_binding_to(call, call.host(), destination_in_path(call), [&](const Binding& binding) {
    if (binding.source.name() != source) return;
    const bool has_that_key = !terms && binding.arguments.view().empty() && binding.key == wanted;
    if (has_that_key || properties_key(binding.key, binding.arguments.view()) == wanted)
      terms.emplace(binding.key, binding.arguments);
  });
  if (!terms) throw not_found();
  Exchange& from = found(call.host().find_exchange(source));
  const Binding like(from, destination_in_path(call), terms->first, terms->second.view());
  co_return &found(from.find_binding(like));
}

void authorize_binding(const Call& call) {
  const HostAccess access = call.access();
  require(access.authorize_binding(call.exchange_name("source"), destination_kind(call), destination_name(call)));
  Queue* queue = nullptr;
  Exchange* exchange = nullptr;
  require(access.find_exchange(call.exchange_name("source"), exchange));
  require(call.target.has("queue") ? access.find_queue(destination_name(call), queue)
                                   : access.find_exchange(destination_name(call), exchange));
}

}  // namespace

Task list_bindings(Call& call) {
  Listing listing(call);
  co_await each_queue(call, call.host_names(), [&](Queue& queue) { list_default_binding(listing, queue); });
  co_await each_binding(call, call.host_names(), [&](const Binding& binding) { list_binding(listing, binding); });
  co_await listing.finish();
}

Task list_bindings_from(Call& call) {
  Listing listing(call);
  auto* source = static_cast<Exchange*>(find_listed_end(call));
  if (source != nullptr && source->is_default()) {
    co_await each_queue(call, call.host_names(), [&](Queue& queue) { list_default_binding(listing, queue); });
  } else if (source != nullptr) {
    co_await each_binding_from(call, *source, [&](const Binding& binding) { list_binding(listing, binding); });
  }
  co_await listing.finish();
}

Task list_bindings_to(Call& call) {
  const std::optional source = call.target.has("source") ? std::optional(call.exchange_name("source")) : std::nullopt;
  Listing listing(call);
  if (Destination* destination = find_listed_end(call)) {
    if (call.target.has("queue") && source.value_or("").empty())
      list_default_binding(listing, static_cast<Queue&>(*destination));
    co_await each_binding_to(call, call.host(), *destination, [&](const Binding& binding) {
      if (!source || source == binding.source.name()) list_binding(listing, binding);
    });
  }
  co_await listing.finish();
}

Task show_binding(Call& call) {
  if (call.target.has("queue") && call.exchange_name("source").empty()) {
    Destination& queue = destination_in_path(call);
    if (call.target["properties"] != properties_key(queue.name(), {})) throw not_found();
    reply_with_columns(call, binding_json({*call.host().find_exchange(""), queue, queue.name(), {}}));
    co_return;
  }
  const Binding* binding = co_await binding_in_path(call);
  reply_with_columns(call, binding_json(*binding));
}

Task add_binding(Call& call) {
  authorize_binding(call);
  JsonEntry fields = call.fields();
  const std::string key = fields.name("routing_key", "");
  const protocol::Table arguments = protocol::Table::sorted(fields.table("arguments").view());
  Exchange& source = *call.host().find_exchange(call.exchange_name("source"));
  require(call.access().authorize_new_binding(source, destination_in_path(call), key));
  require(source.type().check_client_binding(key, arguments.view()));
  if (Binding* unfinished = VirtualHost::bind(source, destination_in_path(call), key, arguments.view()))
    co_await call.await_finish(*unfinished);
  call.response.result(Status::created);
  call.response.set(Header::location, percent_encoded(destination_name(call)) + '/' +
                                          percent_encoded(properties_key(key, arguments.view())));
}

Task delete_binding(Call& call) {
  authorize_binding(call);
  Binding* binding = co_await binding_in_path(call);
  require(call.access().authorize_key(Right::read, binding->source, binding->key));
  call.host().unbind(*binding);
}

}  // namespace leveret::http
