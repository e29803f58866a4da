// Reading the catalog's records back, and rebuilding a broker from them.

#include <algorithm>
#include <fmt/core.h>
#include <vector>

#include "server/broker/broker.h"
#include "server/broker/catalog.h"
#include "server/broker/virtual_host.h"
#include "server/paging/paged_backlog.h"
#include "storage/error.h"

namespace leveret {
namespace {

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
