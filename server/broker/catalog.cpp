#include "server/broker/catalog.h"

#include <algorithm>

#include "server/base/random.h"
#include "server/broker/broker.h"
#include "server/broker/virtual_host.h"

namespace leveret {
namespace {

using protocol::FieldWriter;
using protocol::Table;
using storage::Key;
using storage::Space;

Key key_of(const Policy& policy) {
  return {policy.kind == Policy::Kind::operators ? Space::operator_policy : Space::policy, policy.id};
}

void write_topic_permissions(FieldWriter& out, const TopicPermissions& permissions) {
  for (const auto& in_host : permissions) {
    out.name(in_host.first).table([&] {
      for (const auto& granted : in_host.second) {
        out.name(granted.first).table([&] {
          out.name("write").text(granted.second.text(Right::write)).name("read").text(granted.second.text(Right::read));
        });
      }
    });
  }
}

}  // namespace

void Catalog::put(const Key& key, const auto& fill) {
  store_.put(key, std::string(Table::build(fill).view().bytes()));
  note_change();
  if (key.space == Space::exchange || key.space == Space::queue || key.space == Space::binding)
    lowest_unsynced_id_ = std::min(lowest_unsynced_id_, key.owner);
}

void Catalog::put(const Key& key, const VirtualHost& host, const auto& fill) {
  put(key, [&](FieldWriter& out) { fill(out.name("vhost").text(host.name())); });
}

void Catalog::erase(const Key& key) {
  store_.erase(key);
  note_change();
}

void Catalog::note_change() {
  if (store_.is_synced(last_change_)) lowest_unsynced_id_ = no_id;
  last_change_ = store_.open_commit();
}

void Catalog::add(User& user) {
  if (user.id == 0) user.id = store_.next_id();
  put({Space::user, user.id}, [&](FieldWriter& out) {
    out.name("name")
        .text(user.name)
        .name("algorithm")
        .text(user.password.algorithm)
        .name("hash")
        .text(user.password.bytes);
    out.name("tags").texts(user.tags).name("limits").table(user.limits.view());
    out.name("topic-permissions").table([&] { write_topic_permissions(out, user.topic_permissions); });
    out.name("permissions").table([&] {
      for (const auto& granted : user.permissions) {
        out.name(granted.first).table([&] {
          for (std::size_t right = 0; right < right_names.size(); ++right) {
            out.name(right_names[right]).text(granted.second->patterns()[right].text());
          }
        });
      }
    });
  });
}

void Catalog::add(const Parameter& parameter) {
  put({Space::parameter, parameter.id}, [&](FieldWriter& out) {
    out.name("section").text(parameter.section).name("identity").text(parameter.identity);
    out.name("vhost").text(parameter.host).name("user").text(parameter.user).name("json").text(parameter.json);
  });
}

void Catalog::add(const VirtualHost& host) {
  const HostDefinition& definition = host.definition();
  put({Space::virtual_host, host.id()}, host, [&](FieldWriter& out) {
    out.name("default-queue-type").text(definition.default_queue_type).name("description").text(definition.description);
    out.name("tags").texts(definition.tags).name("limits").table(host.quota().limits().view());
  });
}

void Catalog::add(const VirtualHost& host, const Policy& policy) {
  put(key_of(policy), host, [&](FieldWriter& out) {
    out.name("name")
        .text(policy.name)
        .name("pattern")
        .text(policy.pattern.text())
        .name("apply-to")
        .text(policy.apply_to);
    out.name("priority").integer(policy.priority).name("definition").table(policy.definition.view());
  });
}

void Catalog::add(const VirtualHost& host, const Exchange& exchange) {
  if (!exchange.is_stored()) return;
  const ExchangeDefinition& definition = exchange.definition();
  put({Space::exchange, exchange.id()}, host, [&](FieldWriter& out) {
    out.name("name").text(definition.name).name("type").text(definition.type);
    out.name("auto-delete").boolean(definition.auto_delete).name("internal").boolean(definition.internal);
    out.name("arguments").table(definition.arguments.view());
  });
}

void Catalog::add(const VirtualHost& host, const Queue& queue) {
  if (!queue.is_stored()) return;
  const QueueDefinition& definition = queue.definition();
  put({Space::queue, queue.id()}, host, [&](FieldWriter& out) {
    out.name("name").text(definition.name).name("type").text(definition.type);
    out.name("auto-delete").boolean(definition.auto_delete).name("paused").boolean(queue.consumers().are_paused());
    out.name("arguments").table(definition.arguments.view());
  });
}

void Catalog::add(const VirtualHost& host, Binding& binding) {
  if (!binding.source.is_stored() || !binding.destination.is_stored()) return;
  binding.stored_as = binding.serial;
  put({Space::binding, binding.stored_as}, host, [&](FieldWriter& out) {
    const bool to_queue = binding.destination.kind() == Destination::Kind::queue;
    out.name("source").text(binding.source.name()).name("to-queue").boolean(to_queue);
    out.name("destination").text(binding.destination.name());
    out.name("key").text(binding.key).name("arguments").table(binding.arguments.view());
  });
}

void Catalog::remove(const Destination& destination) {
  if (!destination.is_stored()) return;
  erase({destination.kind() == Destination::Kind::queue ? Space::queue : Space::exchange, destination.id()});
}

void Catalog::remove(const Binding& binding) {
  if (binding.stored_as != 0) erase({Space::binding, binding.stored_as});
}

void Catalog::remove(const Policy& policy) { erase(key_of(policy)); }
void Catalog::remove(const Parameter& parameter) { erase({Space::parameter, parameter.id}); }
void Catalog::remove(const User& user) { erase({Space::user, user.id}); }
void Catalog::remove(const VirtualHost& host) { erase({Space::virtual_host, host.id()}); }

void Catalog::make_signing_key() {
  if (!signing_key_.empty()) return;
  signing_key_ = random_bytes(32);
  store_.put({Space::signing_key}, signing_key_);
  note_change();
}

}  // namespace leveret
