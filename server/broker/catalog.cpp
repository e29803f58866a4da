#include "server/broker/catalog.h"

#include <algorithm>
#include <fmt/core.h>
#include <vector>

#include "server/access/secrets.h"
#include "server/broker/broker.h"
#include "server/broker/virtual_host.h"
#include "server/paging/paged_backlog.h"
#include "storage/error.h"

namespace leveret {
namespace {

using protocol::FieldWriter;
using protocol::Table;
using protocol::TableView;
using storage::Key;
using storage::KeyRange;
using storage::Space;

class Record {
 public:
  Record(const Key& key, std::string_view bytes) : key_(key), fields_(bytes) {}

  [[nodiscard]] std::string text(std::string_view name) const { return std::string(need(fields_[name].as_text())); }
  [[nodiscard]] bool flag(std::string_view name) const { return need(fields_[name].as_boolean()); }
  [[nodiscard]] std::int64_t integer(std::string_view name) const { return need(fields_[name].as_integer()); }
  [[nodiscard]] TableView table(std::string_view name) const { return need(fields_[name].as_table()); }
  // Reads a table that formats before 4 lack.
  [[nodiscard]] TableView later_table(std::string_view name) const {
    return fields_.find(name) ? table(name) : TableView();
  }
  [[nodiscard]] TableView arguments() const { return table("arguments"); }
  [[nodiscard]] std::vector<std::string> tags() const {
    std::vector<std::string> tags;
    for (const protocol::FieldValue& tag : need(fields_["tags"].as_array())) tags.emplace_back(tag.payload);
    return tags;
  }

  template <typename T>
  T& need(T* found) const {
    return *need(found != nullptr ? std::optional(found) : std::nullopt);
  }

 private:
  template <typename T>
  [[nodiscard]] T need(const std::optional<T>& value) const {
    if (!value) throw storage::Error(fmt::format("stored record {} is malformed", key_.describe()));
    return *value;
  }

  Key key_;
  TableView fields_;
};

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

void restore_topic_permissions(User& user, const Key& key, TableView permissions) {
  for (const protocol::Field& host : permissions) {
    for (const protocol::Field& exchange : TableView(host.value.payload)) {
      const Record rights(key, exchange.value.payload);
      user.topic_permissions[std::string(host.name)].emplace(
          exchange.name, TopicPermission(rights.text("write"), rights.text("read"), user.name, host.name));
    }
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

void Catalog::restore_user(Users& users, const Key& key, std::string_view bytes) {
  const Record record(key, bytes);
  User& user = users.find_or_add(record.text("name"));
  user.id = key.owner;
  user.password = {record.text("algorithm"), record.text("hash")};
  user.tags = record.tags();
  user.limits = TenantLimits(record.table("limits"));
  restore_topic_permissions(user, key, record.later_table("topic-permissions"));
  for (const protocol::Field& host : record.table("permissions")) {
    const Record rights(key, host.value.payload);
    Permissions::Patterns patterns;
    std::ranges::transform(right_names, patterns.begin(),
                           [&](std::string_view right) { return Pattern(rights.text(right)); });
    user.permit(std::string(host.name), std::move(patterns));
  }
}

std::string Catalog::name_of_user(const Key& key, std::string_view bytes) { return Record(key, bytes).text("name"); }

void Catalog::recover(Broker& broker) {
  store_.scan(KeyRange::of(Space::signing_key), [&](const Key&, std::string_view bytes) { signing_key_ = bytes; });
  store_.scan(KeyRange::of(Space::user),
              [&](const Key& key, std::string_view bytes) { restore_user(broker.users(), key, bytes); });
  store_.scan(KeyRange::of(Space::virtual_host), [&](const Key& key, std::string_view bytes) {
    const Record record(key, bytes);
    VirtualHost& host = broker.restore_host(key.owner, {record.text("vhost"), record.text("default-queue-type"),
                                                        record.text("description"), record.tags()});
    host.quota().set_limits(TenantLimits(record.later_table("limits")));
  });
  store_.scan(KeyRange::of(Space::parameter), [&](const Key& key, std::string_view bytes) {
    const Record record(key, bytes);
    broker.put_parameter({record.text("section"), record.text("identity"), record.text("vhost"), record.text("user"),
                          record.text("json"), key.owner});
  });
  const auto each_record = [&](Space space, const auto& restore) {
    store_.scan(KeyRange::of(space), [&](const Key& key, std::string_view bytes) {
      const Record record(key, bytes);
      restore(record.need(broker.find_host(record.text("vhost"))), key.owner, record);
    });
  };

  for (const auto kind : {Policy::Kind::regular, Policy::Kind::operators}) {
    const Space space = kind == Policy::Kind::operators ? Space::operator_policy : Space::policy;
    each_record(space, [kind](VirtualHost& host, storage::Id id, const Record& record) {
      host.restore_policy({record.text("name"), Pattern(record.text("pattern")), record.text("apply-to"),
                           record.integer("priority"), Table(record.table("definition")), id, kind});
    });
  }

  boost::unordered_flat_map<storage::Id, Exchange*> exchanges;
  each_record(Space::exchange, [&](VirtualHost& host, storage::Id id, const Record& record) {
    exchanges[id] =
        &host.restore_exchange(id, {record.text("name"), record.text("type"), true, record.flag("auto-delete"),
                                    record.flag("internal"), Table(record.arguments())});
  });

  boost::unordered_flat_map<storage::Id, Queue*> queues;
  each_record(Space::queue, [&](VirtualHost& host, storage::Id id, const Record& record) {
    queues[id] = &host.restore_queue(id, {record.text("name"), true, record.flag("auto-delete"),
                                          Table(record.arguments()), false, record.text("type")});
    if (record.flag("paused")) queues[id]->set_paused(true);
  });
  store_.scan(KeyRange::of(Space::page_state), [&](const Key& key, std::string_view bytes) {
    const storage::PageState state = storage::PageState::decode(bytes);
    if (const auto exchange = exchanges.find(key.owner); exchange != exchanges.end()) {
      exchange->second->delayed_messages().restore(key.item, state);
    } else {
      Record(key, {}).need(queues[key.owner]).restore_page(key.item, state);
    }
  });

  each_record(Space::binding, [](VirtualHost& host, storage::Id id, const Record& record) {
    const std::string name = record.text("destination");
    Destination& destination = record.flag("to-queue") ? static_cast<Destination&>(record.need(host.find_queue(name)))
                                                       : record.need(host.find_exchange(name));
    Exchange& source = record.need(host.find_exchange(record.text("source")));
    auto binding = std::make_unique<Binding>(source, destination, record.text("key"), record.arguments());
    binding->stored_as = id;
    source.add_binding(std::move(binding));
  });
}

}  // namespace leveret
