#include "server/mqtt/in_flight.h"

#include <algorithm>

namespace leveret::mqtt {

PacketId InFlight::find_requeued(const DeliveryHandle& handle) const {
  const auto found = handle.page != nullptr ? requeued_.find({handle.page->id, handle.slot}) : requeued_.end();
  return found != requeued_.end() ? found->second.id : PacketId{0};
}

PacketId InFlight::add(Entry entry) {
  entry.order = ++last_order_;
  if (const PacketId id = earlier_id(entry.handle); id != 0) {
    requeued_.erase({entry.handle.page->id, entry.handle.slot});
    entries_[id] = std::move(entry);
    return id;
  }
  do {
    ++last_id_;
  } while (last_id_ == 0 || entries_.contains(last_id_));
  entries_.emplace(last_id_, std::move(entry));
  return last_id_;
}

// PUBRELs must be sent again in the order of their PUBRECs.
void InFlight::release(Entry& entry) {
  if (const QueuePtr queue = std::move(entry.queue)) queue->acknowledge(entry.handle);
  entry.stage = Stage::released;
  entry.order = ++last_order_;
}

void InFlight::erase(PacketId id) {
  const auto found = entries_.find(id);
  release(found->second);
  entries_.erase(found);
}

std::vector<PacketId> InFlight::resume(const std::vector<Queue*>& queues) {
  std::erase_if(requeued_, [&](const auto& requeued) {
    const MessageId place{requeued.second.lane, requeued.first.first, requeued.first.second};
    if (std::ranges::any_of(queues, [&](Queue* queue) { return queue->backlog().is_ready(place); })) return false;
    release(entries_.at(requeued.second.id));
    return true;
  });
  std::vector<PacketId> ids;
  for (auto& [id, entry] : entries_) {
    entry.is_sent = false;
    if (entry.stage != Stage::requeued) ids.push_back(id);
  }
  std::ranges::sort(ids, {}, [this](PacketId id) { return entries_.at(id).order; });
  return ids;
}

void InFlight::return_shared(const Queue* own) {
  erase_if(entries_, [own](const auto& each) {
    const Entry& entry = each.second;
    if (entry.qos != 1 || !entry.queue || entry.queue == own) return false;
    entry.queue->requeue(entry.handle, Requeue::failed);
    return true;
  });
  if (entries_.empty()) entries_ = decltype(entries_)();
}

void InFlight::interrupt() {
  for (auto& [id, entry] : entries_) {
    const QueuePtr queue = std::move(entry.queue);
    if (!queue) continue;
    entry.stage = Stage::requeued;
    if (entry.qos == 2 && !queue->is_deleted())
      requeued_[{entry.handle.page->id, entry.handle.slot}] = {id, entry.handle.page->lane};
    queue->requeue(entry.handle, Requeue::interrupted);
  }
}

void InFlight::clear() {
  for (auto& [id, entry] : std::exchange(entries_, {})) release(entry);
  requeued_.clear();
}

// Each delivery is its identifier, its order, and a page's id. Unless that is zero, the lane and the slot follow.
void InFlight::encode(std::string& out) const {
  for (const auto& [id, entry] : entries_) {
    if (entry.qos != 2 || entry.stage == Stage::requeued) continue;
    const Page* page = entry.queue && !entry.queue->is_deleted() ? entry.handle.page : nullptr;
    storage::put_numbers(out, id, entry.order, page != nullptr ? page->id : 0);
    if (page != nullptr) storage::put_numbers(out, page->lane, entry.handle.slot);
  }
  for (const auto& [place, requeued] : requeued_)
    storage::put_numbers(out, requeued.id, 0U, place.first, requeued.lane, place.second);
}

void InFlight::decode(storage::Decoder& in) {
  while (!in.done()) {
    const auto id = static_cast<PacketId>(in.number());
    const std::uint64_t order = in.number();
    const storage::Id page = in.number();
    entries_[id] = {.stage = page != 0 ? Stage::requeued : Stage::released, .order = order};
    last_order_ = std::max(last_order_, order);
    if (page == 0) continue;
    const auto lane = static_cast<Lane>(in.number());
    requeued_[{page, static_cast<Slot>(in.number())}] = {id, lane};
  }
}

}  // namespace leveret::mqtt
