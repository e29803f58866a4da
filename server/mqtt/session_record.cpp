// The parts of Session that store it. It has up to two records under its id; docs/storage.md describes them.

#include "server/mqtt/queues.h"
#include "server/mqtt/service.h"
#include "server/mqtt/session.h"
#include "server/mqtt/subscriptions.h"

namespace leveret::mqtt {
namespace {

storage::Key description_key(storage::Id session) { return {storage::Space::client_session, session, 0}; }
storage::Key identifiers_key(storage::Id session) { return {storage::Space::client_session, session, 1}; }

}  // namespace

void Session::store() {
  if (!is_persistent() && !will_.message) return erase_records();
  const auto record = protocol::Table::build([this](protocol::FieldWriter& out) {
    out.name("vhost").text(host_name_).name("client-id").text(client_id_).name("user").text(user_name_);
    if (left_at_ != never) out.name("left-at").integer(static_cast<std::int64_t>(to_stored(left_at_)));
    if (will_.message) out.name("will").text(will_.message->image()).name("will-delay").integer(will_.delay.count());
    if (!is_persistent()) return;
    out.name("queue").integer(static_cast<std::int64_t>(queue_->id())).name("expiry").integer(expiry_seconds_);
    out.name("shares").table([&] {
      for (const auto& share : shares_) out.name(share.first).table([&] { write_options(out, share.second); });
    });
  });
  service_.broker().store().put(description_key(id_), std::string(record.view().bytes()));
  is_stored_ = true;
}

bool Session::restore(const VirtualHost& host, protocol::TableView record) {
  const auto number = [&](std::string_view name) {
    return static_cast<std::uint64_t>(record[name].as_integer().value_or(0));
  };
  is_stored_ = true;
  user_name_ = record["user"].payload;
  left_at_ = std::min(from_stored(number("left-at")), service_.broker().now());
  if (const auto will = record["will"].as_text())
    will_ = {Message::from_image(*will), std::chrono::seconds(number("will-delay"))};
  Queue* queue = find_mqtt_queue(host, session_queue_name(client_id_));
  if (queue == nullptr || queue->id() != number("queue")) return will_.message != nullptr;
  set_queue(*queue);
  expiry_seconds_ = static_cast<std::uint32_t>(number("expiry"));
  for (const protocol::Field& share : protocol::TableView(record["shares"].payload)) {
    shares_.emplace(share.name, options_in(protocol::TableView(share.value.payload)));
    service_.add_member(host_id_, std::string(share.name));
  }
  // Otherwise each restart would begin the session's expiry anew.
  if (!record.find("left-at")) store();
  return true;
}

// The first change in a commit has all the identifiers written again.
void Session::note_identifiers_changed() {
  const std::size_t count = CommitContributor::is_linked() ? 1 : received_.size() + in_flight_.size();
  if (is_persistent()) service_.broker().store().defer(*this, count * sizeof(PacketId));
}

void Session::write_deferred() {
  storage::Store& store = service_.broker().store();
  std::string record;
  storage::put_number(record, received_.size());
  for (const PacketId id : received_) storage::put_number(record, id);
  in_flight_.encode(record);
  const bool had_any = std::exchange(has_stored_identifiers_, record.size() > 1);
  if (has_stored_identifiers_) {
    store.put(identifiers_key(id_), std::move(record));
  } else if (had_any) {
    store.erase(identifiers_key(id_));
  }
}

void Session::restore_identifiers(std::string_view record) {
  has_stored_identifiers_ = true;
  storage::Decoder in(record);
  for (std::uint64_t count = in.number(); count > 0; --count) received_.insert(static_cast<PacketId>(in.number()));
  in_flight_.decode(in);
}

void Session::erase_records() {
  storage::Store& store = service_.broker().store();
  CommitContributor::unlink();
  if (std::exchange(is_stored_, false)) store.erase(description_key(id_));
  if (std::exchange(has_stored_identifiers_, false)) store.erase(identifiers_key(id_));
}

}  // namespace leveret::mqtt
