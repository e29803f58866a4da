#include "server/broker/user_edit.h"
#include "server/http/api/definition_json.h"
#include "server/http/api/handlers.h"
#include "server/http/listing.h"
#include "server/http/samples.h"
#include "server/http/totals.h"

namespace leveret::http {
namespace {

json::object host_json(const Call& call, VirtualHost& host, const QueueCounts& counts) {
  json::object object = definition_json(host.definition());
  object.insert({{"default_queue_type", host.definition().default_queue_type},
                 {"tracing", host.is_tracing()},
                 {"stored_bytes", host.quota().stored_bytes()},
                 {"cached_keys", host.quota().values.messages},
                 {"protected_from_deletion", false},
                 {"cluster_state", json::object({{call.node.name, "running"}})},
                 {"message_stats", message_stats(host.traffic().read(call.now()))}});
  object.insert({{"queues", counts.queues}, {"connections", host.quota().connections}});
  counts.add_to(object);
  const SampleQuery samples(call);
  const std::array id{host.id()};
  samples.add_lengths(object, id);
  samples.add_traffic(object["message_stats"].get_object(), id);
  return object;
}

}  // namespace

Task list_hosts(Call& call) {
  Listing listing(call);
  const Names names = call.watched_host_names();
  for (const std::string& name : names) {
    QueueCounts counts;
    co_await each_queue(call, Names(1, name), [&](Queue& queue) { counts.add(queue, call.now()); });
    if (VirtualHost* host = call.broker().find_host(name))
      listing.add(name, [&] { return host_json(call, *host, counts); });
    if (call.is_turn_over()) co_await call.pause();
  }
  co_await listing.finish();
}

Task show_host(Call& call) {
  QueueCounts counts;
  co_await each_queue(call, call.host_names(), [&](Queue& queue) { counts.add(queue, call.now()); });
  reply_with_columns(call, host_json(call, call.host(), counts));
}

// A body that has only `tracing` leaves an existing virtual host's other fields alone.
void put_host(Call& call) {
  const std::string& name = call.target["vhost"];
  const bool existed = call.broker().find_host(name) != nullptr;
  const bool has_tracing = call.fields().find("tracing") != nullptr;
  const bool traces = call.fields().flag("tracing", false);
  if (!existed || !has_tracing || call.document().size() > 1) {
    call.document()["name"] = name;
    import_entry(call, "vhosts");
  }
  if (has_tracing) call.broker().find_host(name)->set_tracing(traces);
  call.answer_put(existed);
  if (existed) return;
  UserEdit(call.broker(), *call.user).permit(name, Permissions::everything());
}

Task delete_host(Call& call) {
  const std::string& name = call.target["vhost"];
  const std::string reason = fmt::format("vhost '{}' is deleted", call.host().name());
  co_await close_connections_where(call, reason,
                                   [&](const Client& client) { return client.access->host().name() == name; });
  call.broker().remove_host(call.host());
}

}  // namespace leveret::http
