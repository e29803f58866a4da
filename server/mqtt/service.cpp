#include "server/mqtt/service.h"

#include "server/base/log.h"
#include "server/base/operation.h"
#include "server/exchanges/built_in.h"
#include "server/mqtt/queues.h"

namespace leveret::mqtt {

// A session's description sorts just before its identifiers.
Service::Service(Broker& broker, Settings settings) : broker_(broker), settings_(std::move(settings)) {
  const Operation operation(broker.scheduler());
  Session* last = nullptr;
  storage::Id last_id = 0;
  broker.store().scan(storage::KeyRange::of(storage::Space::client_session),
                      [&](const storage::Key& key, std::string_view record) {
                        if (key.item == 0) {
                          last = restore(key.owner, protocol::TableView(record));
                          last_id = key.owner;
                        }
                        if (last == nullptr || key.owner != last_id) return broker.store().erase(key);
                        if (key.item != 0) last->restore_identifiers(record);
                      });
  for (const auto& [name, session] : sessions_) session->arm_timer();
  for (const auto& [name, host] : broker.hosts()) {
    remove_shares_without_members(*host);
    if (const Exchange& exchange = exchange_in(*host);
        !exchange.keeps_values() || !exchange.type().matches_patterns()) {
      log::warning("{} is not a cache with x-lvc-match=topic, so MQTT has no {} there", exchange.subject(),
                   exchange.keeps_values() ? "wildcards" : "retained messages");
    }
  }
}

// Only --repair can bring back a second session for one client.
Session* Service::restore(storage::Id id, protocol::TableView record) {
  const VirtualHost* host = broker_.find_host(record["vhost"].payload);
  const std::string client_id(record["client-id"].payload);
  if (host == nullptr) return nullptr;
  if (Session* older = find(*host, client_id)) {
    older->erase_records();
    forget(*older);
  }
  Session& session = add(*host, client_id, id);
  if (session.restore(*host, record)) return &session;
  forget(session);
  return nullptr;
}

// A member whose session was not persistent leaves no record.
void Service::remove_shares_without_members(VirtualHost& host) {
  std::vector<QueuePtr> unused;
  for (auto each = host.queues().lower_bound(shared_queue_prefix, NameOrder());
       each != host.queues().end() && each->name().starts_with(shared_queue_prefix); ++each) {
    auto& queue = static_cast<Queue&>(*each);
    if (is_mqtt_queue(queue) && !members_.contains({host.id(), queue.name().substr(shared_queue_prefix.size())}))
      unused.emplace_back(&queue);
  }
  for (const QueuePtr& queue : unused) host.remove_queue(*queue);
}

Exchange& Service::exchange_in(VirtualHost& host) const {
  Exchange* exchange = host.find_exchange(settings_.exchange);
  return exchange != nullptr ? *exchange : host.add_exchange(topic_cache(settings_.exchange));
}

Session* Service::find(const VirtualHost& host, const std::string& client_id) const {
  const auto found = sessions_.find({host.id(), client_id});
  return found != sessions_.end() ? found->second.get() : nullptr;
}

Session& Service::add(const VirtualHost& host, const std::string& client_id, storage::Id id) {
  return *(sessions_[{host.id(), client_id}] = std::make_unique<Session>(*this, host, client_id, id));
}

void Service::remove_member(VirtualHost* host, storage::Id host_id, const std::string& share) {
  const auto count = members_.find({host_id, share});
  if (--count->second > 0) return;
  members_.erase(count);
  if (Queue* queue = host != nullptr ? find_mqtt_queue(*host, shared_queue_name(share)) : nullptr)
    host->remove_queue(*queue);
}

void Service::stop() {
  for (const auto& [name, session] : sessions_) session->in_flight().interrupt();
}

}  // namespace leveret::mqtt
