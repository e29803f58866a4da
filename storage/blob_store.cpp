#include "storage/blob_store.h"

#include <algorithm>
#include <cassert>
#include <fmt/core.h>

#include "storage/coding.h"

namespace leveret::storage {
namespace {

Key piece_key(Id blob, std::size_t offset) {
  return {Space::blob_piece, blob, 0, static_cast<std::uint32_t>(offset / BlobStore::piece_size)};
}

}  // namespace

BlobStore::BlobStore(Store& store) : store_(store) {
  store_.scan(KeyRange::of(Space::blob_size), [this](const Key& key, std::string_view record) {
    blobs_.emplace(key.owner, Blob{Decoder(record).number(), 0, {}});
  });
}

void BlobStore::put_size(Store& store, Id blob, std::size_t size) {
  std::string record;
  put_number(record, size);
  store.put({Space::blob_size, blob}, std::move(record));
}

Id BlobStore::put(const Value& value) {
  const Id blob = store_.next_id();
  put_size(store_, blob, value.bytes.size());
  for (std::size_t offset = 0; offset < value.bytes.size(); offset += piece_size) {
    store_.put(piece_key(blob, offset), Value{value.owner, value.bytes.substr(offset, piece_size)});
  }
  blobs_.emplace(blob, Blob{value.bytes.size(), 1, store_.open_commit()});
  return blob;
}

void BlobStore::release(Id blob) {
  Blob& found = find(blob);
  assert(found.references > 0);
  if (--found.references > 0) return;
  erase_records(blob, found.size);
  blobs_.erase(blob);
}

void BlobStore::erase_unreferenced() {
  erase_if(blobs_, [this](const auto& entry) {
    if (entry.second.references > 0) return false;
    erase_records(entry.first, entry.second.size);
    return true;
  });
}

std::size_t BlobStore::read(Id blob, std::span<char> out, std::size_t begin, std::size_t end) {
  const Blob& found = find(blob);
  assert(out.size() == found.size && begin % piece_size == 0);
  std::size_t offset = begin;
  for (; offset < std::min(end, found.size); offset += piece_size) {
    const Value piece = store_.read(piece_key(blob, offset), found.written_in);
    if (piece.bytes.size() != std::min(piece_size, found.size - offset)) {
      throw Damage(fmt::format("stored record {} has the wrong size", piece_key(blob, offset).describe()));
    }
    std::ranges::copy(piece.bytes, out.subspan(offset).begin());
  }
  return std::min(offset, found.size);
}

BlobStore::Blob& BlobStore::find(Id blob) {
  const auto found = blobs_.find(blob);
  if (found == blobs_.end()) {
    throw Damage(fmt::format("stored record {} is missing", Key{Space::blob_size, blob}.describe()));
  }
  return found->second;
}

void BlobStore::erase_records(Id blob, std::size_t size) {
  store_.erase({Space::blob_size, blob});
  for (std::size_t offset = 0; offset < size; offset += piece_size) store_.erase(piece_key(blob, offset));
}

}  // namespace leveret::storage
