#pragma once

#include <boost/intrusive/list.hpp>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "storage/journal_format.h"
#include "storage/store.h"

namespace leveret::storage {

// A map's values, as a log of blocks: the last record for a key is its value. To RocksDB a key costs as much as a
// kilobyte, so values never get keys of their own. The caller keeps the index, from key to Place.
//
// A block is dropped with its last live record. When dead records outweigh live ones, the live records of the oldest
// blocks are appended again, so the journal stays within about twice its live data. An erasure must outlast the records
// before it, so a block that has one is dropped only as the oldest.
class Journal {
  struct Block;

 public:
  struct Place {
    Block* block = nullptr;  // Null when the key has no record.
    std::uint32_t offset = 0;
    std::uint32_t size = 0;

    // Places with the same block number are read together. Older blocks have lower numbers.
    [[nodiscard]] Id block_number() const;
  };
  // Gives the key's Place in the caller's index, or null if the key is not there.
  using Locator = std::function<Place*(std::string_view key)>;

  Journal(Store& store, Space space, Id owner, JournalLimits limits, Locator locate);
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  ~Journal();

  // Visits every stored record, oldest first. The visitor releases the places that later records replace or erase.
  // On recovery a transient value counts as an erasure, and so has no place.
  void recover(const std::function<void(const JournalRecord&, Place)>& visit);

  // Must be followed by flush() before the open commit is cut.
  [[nodiscard]] Place append(const JournalRecord& record);
  // Marks the record as dead. For a durable map, its replacement must be in the same commit.
  void release(Place& place);
  // Releases the place, and records that the key has no value. flush() must follow before the open commit is cut.
  void erase(std::string_view key, Place& place);
  void flush();
  void erase_all();

  // Returns the record's bytes, for JournalReader::read_alone(). They last until the journal next changes.
  [[nodiscard]] Value read(const Place& place) const;

 private:
  struct Block : boost::intrusive::list_base_hook<> {
    Id id = 0;
    CommitNumber written_in{};
    std::size_t size = 0;
    std::size_t live_bytes = 0;
    bool has_erasures = false;
  };

  [[nodiscard]] Key key_of(const Block& block) const { return {space_, owner_, block.id}; }
  Block& add_block(Id id);
  Place add_record(bool erases, std::size_t size);
  void close_block();
  [[nodiscard]] bool is_dead(const Block& block) const;
  void drop_if_dead(Block& block);
  void drop(Block& block);
  [[nodiscard]] bool is_mostly_dead() const;
  void move_live_records(Block& block);

  Store& store_;
  Space space_;
  Id owner_;
  JournalLimits limits_;
  Locator locate_;

  boost::intrusive::list<Block> blocks_;  // Oldest first.
  Block* filling_ = nullptr;              // The block that is still only in `writer_`, or being recovered.
  JournalWriter writer_;
  std::size_t total_bytes_ = 0;
  std::size_t live_bytes_ = 0;
  std::size_t appended_since_flush_ = 0;
  std::size_t appended_for_last_flush_ = 0;
};

}  // namespace leveret::storage
