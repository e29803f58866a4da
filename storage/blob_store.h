#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <span>

#include "storage/store.h"

namespace leveret::storage {

// Large values, each stored once however many records name it, in pieces so that no read or table block is huge.
// References are counted only in memory: recovery counts them again from the records that name a blob.
class BlobStore {
 public:
  static constexpr std::size_t piece_size = 256U << 10U;  // Part of the stored format.

  // Writes the record by which a blob is found.
  static void put_size(Store& store, Id blob, std::size_t size);

  // Finds the stored blobs, each with no reference yet.
  explicit BlobStore(Store& store);

  // The new blob has one reference. `value` is not copied.
  [[nodiscard]] Id put(const Value& value);
  [[nodiscard]] bool contains(Id blob) const { return blobs_.contains(blob); }
  void retain(Id blob) { ++find(blob).references; }
  void release(Id blob);
  // Erases the blobs that no record references. Call it at the end of recovery.
  void erase_unreferenced();

  [[nodiscard]] std::size_t size_of(Id blob) { return find(blob).size; }
  // Reads whole pieces into their places in `out`, from the offset `begin` at least as far as `end`. Returns the offset
  // that it has reached, from which a later call may go on.
  std::size_t read(Id blob, std::span<char> out, std::size_t begin = 0, std::size_t end = SIZE_MAX);

 private:
  struct Blob {
    std::size_t size;
    std::size_t references;
    CommitNumber written_in;
  };

  Blob& find(Id blob);
  void erase_records(Id blob, std::size_t size);

  Store& store_;
  boost::unordered_flat_map<Id, Blob> blobs_;
};

}  // namespace leveret::storage
