#include "server/broker/catalog.h"

#include <fmt/core.h>

#include "server/broker/virtual_host.h"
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
  [[nodiscard]] TableView arguments() const { return need(fields_["arguments"].as_table()); }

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

}  // namespace

void Catalog::put(const Key& key, const VirtualHost& host, const auto& fill) {
  const Table record = Table::build([&](FieldWriter& out) { fill(out.name("vhost").text(host.name())); });
  store_.put(key, std::string(record.view().bytes()));
  last_change_ = store_.open_commit();
}

void Catalog::erase(const Key& key) {
  store_.erase(key);
  last_change_ = store_.open_commit();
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
    out.name("name").text(definition.name).name("auto-delete").boolean(definition.auto_delete);
    out.name("arguments").table(definition.arguments.view());
  });
}

void Catalog::add(const VirtualHost& host, Binding& binding) {
  if (!binding.source.is_stored() || !binding.destination.is_stored()) return;
  binding.stored_as = store_.next_id();
  put({Space::binding, binding.stored_as}, host, [&](FieldWriter& out) {
    const bool to_queue = binding.destination.kind() == Destination::Kind::queue;
    out.name("source").text(binding.source.name()).name("to-queue").boolean(to_queue);
    out.name("destination")
        .text(to_queue ? static_cast<Queue&>(binding.destination).name()
                       : static_cast<Exchange&>(binding.destination).name());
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

void Catalog::recover(const HostFinder& find_host) {
  const auto each_record = [&](Space space, const auto& restore) {
    store_.scan(KeyRange::of(space), [&](const Key& key, std::string_view bytes) {
      const Record record(key, bytes);
      restore(find_host(record.text("vhost")), key.owner, record);
    });
  };

  each_record(Space::exchange, [](VirtualHost& host, storage::Id id, const Record& record) {
    host.restore_exchange(id, {record.text("name"), record.text("type"), true, record.flag("auto-delete"),
                               record.flag("internal"), Table(record.arguments())});
  });

  boost::unordered_flat_map<storage::Id, Queue*> queues;
  each_record(Space::queue, [&](VirtualHost& host, storage::Id id, const Record& record) {
    queues[id] =
        &host.restore_queue(id, {record.text("name"), true, record.flag("auto-delete"), Table(record.arguments())});
  });
  store_.scan(KeyRange::of(Space::page_state), [&](const Key& key, std::string_view state) {
    Record(key, {}).need(queues[key.owner]).restore_page(key.item, storage::PageState::decode(state));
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
