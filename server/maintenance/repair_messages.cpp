#include "server/maintenance/repair_messages.h"

#include <fmt/core.h>
#include <map>
#include <set>

#include "server/maintenance/repair_logs.h"
#include "server/message/message.h"
#include "storage/blob_store.h"
#include "storage/journal.h"
#include "storage/page_format.h"

namespace leveret {
namespace {

using storage::Id;
using storage::Key;
using storage::KeyRange;
using storage::PageRecord;
using storage::PageState;
using storage::Slot;
using storage::SlotSet;
using storage::Space;

// What is left of one page.
struct SalvagedPage {
  Key state_key;
  std::optional<PageState> state;
  std::map<std::uint32_t, std::string> chunks;

  // A slot has the same message in every chunk that contains it.
  [[nodiscard]] std::map<Slot, PageRecord> records() const {
    std::map<Slot, PageRecord> found;
    for (const auto& [number, chunk] : chunks) {
      for (storage::Decoder decoder(chunk); !decoder.done();) {
        const PageRecord record = PageRecord::read(decoder);
        found[record.slot] = record;
      }
    }
    return found;
  }

  [[nodiscard]] bool has_just_its_chunks() const {
    return state && !chunks.empty() && chunks.size() == state->chunks && chunks.rbegin()->first + 1 == state->chunks;
  }
};

std::size_t body_size_of(std::string_view image) {
  try {
    return Message::from_image(image)->body_size();
  } catch (const storage::Error&) {
    return 0;
  }
}

class MessageRepairer {
 public:
  MessageRepairer(storage::Store& store, RepairedTopology& topology) : store_(store), topology_(topology) {}

  void repair_blobs() {
    store_.scan(KeyRange::of(Space::blob_size), [&](const Key& key, std::string_view record) {
      blob_sizes_[key.owner] = storage::Decoder(record).number();
    });
    std::map<Id, std::vector<Key>> pieces;
    std::map<Id, std::size_t> found_bytes;
    store_.scan(KeyRange::of(Space::blob_piece), [&](const Key& key, std::string_view piece) {
      pieces[key.owner].push_back(key);
      found_bytes[key.owner] += piece.size();
    });
    // A blob that has lost only its size is known to be whole if its pieces have no gap and the last is a short one.
    for (const auto& [blob, keys] : pieces) {
      const std::size_t size = found_bytes[blob];
      const bool is_whole = keys.back().part + 1 == keys.size() && size < keys.size() * storage::BlobStore::piece_size;
      if (is_whole && blob_sizes_.emplace(blob, size).second) storage::BlobStore::put_size(store_, blob, size);
    }
    std::erase_if(blob_sizes_, [&](const auto& blob) {
      if (found_bytes[blob.first] == blob.second) return false;
      store_.erase({Space::blob_size, blob.first});
      return true;
    });
    for (const auto& [blob, keys] : pieces) {
      if (blob_sizes_.contains(blob)) continue;
      for (const Key& key : keys) store_.erase(key);
    }
  }

  void repair_pages() {
    std::map<Key, PageState> states;
    store_.scan(KeyRange::of(Space::page_state),
                [&](const Key& key, std::string_view bytes) { states[key] = PageState::decode(bytes); });
    SalvagedPage page;
    store_.scan(KeyRange::of(Space::page_chunk), [&](const Key& key, std::string_view chunk) {
      if (const Key state_key{Space::page_state, key.owner, key.item}; state_key != page.state_key) {
        if (!page.chunks.empty()) repair_page(page);
        const auto state = states.extract(state_key);
        page = {state_key, state ? std::optional(state.mapped()) : std::nullopt, {}};
      }
      page.chunks[key.part] = chunk;
    });
    if (!page.chunks.empty()) repair_page(page);
    for (const auto& [key, state] : states) repair_page({key, state, {}});
  }

  // A value whose blob is lost is erased, so that no earlier value of its key comes back.
  void repair_journals(Space space) {
    std::map<Id, std::set<std::string>> lost_keys;
    store_.scan(KeyRange::of(space), [&](const Key& key, std::string_view block) {
      const bool has_owner = topology_.has_owner(key.owner);
      if (!has_owner) store_.erase(key);
      std::set<std::string>& lost = lost_keys[key.owner];
      for (storage::JournalReader reader(block); !reader.done();) {
        const storage::JournalRecord record = reader.read();
        const bool is_kept = has_owner && (record.blob == 0 || blob_sizes_.contains(record.blob));
        if (record.kind == storage::JournalRecord::Kind::value && !is_kept) {
          lost.emplace(record.key);
        } else {
          lost.erase(std::string(record.key));
        }
      }
    });
    for (const auto& [owner, keys] : lost_keys) {
      if (keys.empty()) continue;
      if (space == Space::journal_block) losses_[owner].values = keys.size();
      if (!topology_.has_owner(owner)) continue;
      storage::JournalWriter block;
      for (const std::string& key : keys) block.write({key, storage::JournalRecord::Kind::erasure});
      store_.put({space, owner, store_.next_id()}, block.finish());
    }
  }

  void drop_orphaned_states() {
    store_.scan(KeyRange::of(Space::exchange_state), [&](const Key& key, std::string_view) {
      if (!topology_.has_owner(key.owner)) store_.erase(key);
    });
  }

  [[nodiscard]] const BlobSizes& blob_sizes() const { return blob_sizes_; }

  void report(std::vector<std::string>& faults) {
    for (const auto& [owner, loss] : losses_) {
      const std::string name = topology_.describe_owner(owner);
      if (loss.messages > 0) faults.push_back(fmt::format("dropped {} of the messages in {}", loss.messages, name));
      if (loss.values > 0) faults.push_back(fmt::format("dropped {} of the last values in {}", loss.values, name));
      if (loss.moved > 0) {
        faults.push_back(fmt::format("moved {} of the messages in {} to {}; some may have been consumed already",
                                     loss.moved, name, topology_.describe_owner(topology_.lost_and_found(owner))));
      }
    }
  }

 private:
  struct Loss {
    std::size_t messages = 0;
    std::size_t moved = 0;
    std::size_t values = 0;
  };

  void repair_page(const SalvagedPage& page) {
    const Id owner = page.state_key.owner;
    const std::map<Slot, PageRecord> records = page.records();
    PageState state = page.state.value_or(PageState());
    const SlotSet expected = state.live = with_unlisted(state, records);
    for (Slot slot = expected.first(); slot != SlotSet::none; slot = expected.next(slot)) {
      if (!records.contains(slot) || !has_its_body(state, records, slot)) state.live.erase(slot);
    }
    const bool stays = page.state && topology_.has_owner(owner);
    if (stays && page.has_just_its_chunks() && state.live == expected && state == page.state) return;

    store_.erase(page.state_key);
    for (const auto& [number, chunk] : page.chunks)
      store_.erase({Space::page_chunk, owner, page.state_key.item, number});
    losses_[owner].messages += expected.without(state.live).size();
    if (state.live.empty()) return;
    if (stays) return write_page(owner, page.state_key.item, state, records, true);
    losses_[owner].moved += state.live.size();
    write_page(topology_.lost_and_found(owner), store_.next_id(),
               {.size = state.size, .live = state.live, .blob = state.blob}, records, false);
  }

  // Records past the state's size were written after the state, so they count as live: nothing says they were settled.
  static SlotSet with_unlisted(const PageState& state, const std::map<Slot, PageRecord>& records) {
    SlotSet live = state.live;
    for (auto later = records.lower_bound(state.size); later != records.end(); ++later) live.insert(later->first);
    return live;
  }

  // Only a page's last message can be large, and only the state names its blob.
  [[nodiscard]] bool has_its_body(const PageState& state, const std::map<Slot, PageRecord>& records, Slot slot) const {
    if (slot < state.size) return !is_large(state, slot) || blob_sizes_.contains(state.blob);
    return slot != records.rbegin()->first || body_size_of(records.at(slot).message) > 0;
  }

  static bool is_large(const PageState& state, Slot slot) { return state.blob != 0 && slot + 1 == state.size; }

  // A blob contains a whole message image, whose envelope may differ from the envelope in the page's record, and
  // may be longer than a piece.
  [[nodiscard]] std::size_t large_body_size(Id blob) const {
    const std::size_t size = blob_sizes_.at(blob);
    std::string start;
    for (std::uint32_t piece = 0; start.size() < size && body_size_of(start) == 0; ++piece)
      start += store_.read({Space::blob_piece, blob, 0, piece}, {}).bytes;
    return size - start.size() + body_size_of(start);
  }

  void write_page(Id owner, Id page, PageState state, const std::map<Slot, PageRecord>& records, bool keeps_deadlines) {
    if (state.blob != 0 && !state.live.contains(static_cast<Slot>(state.size - 1))) state.blob = 0;
    state.live_body_bytes = state.earliest_deadline = 0;
    std::string chunk;
    for (Slot slot = state.live.first(); slot != SlotSet::none; slot = state.live.next(slot)) {
      PageRecord record = records.at(slot);
      if (!keeps_deadlines) record.deadline = 0;
      record.write(chunk);
      state.live_body_bytes += is_large(state, slot) ? large_body_size(state.blob) : body_size_of(record.message);
      if (record.deadline != 0 && (state.earliest_deadline == 0 || record.deadline < state.earliest_deadline)) {
        state.earliest_deadline = record.deadline;
      }
    }
    state.size = std::max(state.size, static_cast<Slot>(state.live.last() + 1));
    state.chunks = 1;
    state.records = state.live.size();
    state.deadlines_in_order = state.earliest_deadline == 0;
    std::erase_if(state.waits, [&](const storage::RetryWait& wait) { return !state.live.contains(wait.slot); });
    store_.put({Space::page_chunk, owner, page}, std::move(chunk));
    store_.put({Space::page_state, owner, page}, state.encode());
    if (store_.unwritten_bytes() >= commit_bytes) store_.sync_now();
  }

  static constexpr std::size_t commit_bytes = 8U << 20U;

  storage::Store& store_;
  RepairedTopology& topology_;
  BlobSizes blob_sizes_;
  std::map<Id, Loss> losses_;  // By queue or exchange.
};

}  // namespace

void repair_messages(storage::Store& store, RepairedTopology& topology, std::vector<std::string>& faults) {
  MessageRepairer repairer(store, topology);
  repairer.repair_blobs();
  repairer.repair_pages();
  repairer.repair_journals(Space::journal_block);
  repairer.repair_journals(Space::deletion_block);
  repairer.drop_orphaned_states();
  repairer.report(faults);
  repair_logs(store, topology, repairer.blob_sizes(), faults);
  store.sync_now();
}

}  // namespace leveret
