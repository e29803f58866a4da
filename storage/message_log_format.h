#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "storage/coding.h"
#include "storage/key.h"

// A message log is stored as blocks, each under its owner and its first offset. A block is one or more chunks of
// records, and one small summary. The summaries are the log's sparse index, and are all that recovery reads. Times are
// microseconds since 1970.
namespace leveret::storage {

using Offset = std::uint64_t;

struct LogRecord {
  Offset offset = 0;
  std::uint64_t time = 0;
  std::uint64_t body_bytes = 0;
  // If nonzero, this blob contains the message, and `message` is empty or an envelope that replaces the blob's.
  Id blob = 0;
  std::string_view note;  // Whatever the log's owner keeps beside the message.
  std::string_view message;

  void write(std::string& chunk) const {
    put_numbers(chunk, offset, time, body_bytes, blob, note.size());
    chunk += note;
    put_bytes(chunk, message);
  }
  [[nodiscard]] static LogRecord read(Decoder& chunk) {
    return {chunk.number(), chunk.number(), chunk.number(), chunk.number(), chunk.bytes(), chunk.bytes()};
  }
};

struct BlockSummary {
  Offset end = 0;  // Every record of this block is before this offset, and every later record is at or after it.
  std::uint64_t last_time = 0;
  std::uint64_t body_bytes = 0;
  std::uint64_t stored_bytes = 0;  // The size of the chunks, and of the blob.
  Id blob = 0;                     // A record that has a blob is the last of its block.
  std::uint32_t records = 0;
  std::uint32_t chunks = 0;  // Numbered from zero.

  // `size` is how many bytes the record takes in its chunk, and `blob_size` in its blob.
  void add(const LogRecord& record, std::size_t size, std::size_t blob_size) {
    end = record.offset + 1;
    last_time = record.time;
    body_bytes += record.body_bytes;
    stored_bytes += size + blob_size;
    blob = record.blob;
    ++records;
  }

  [[nodiscard]] std::string encode() const {
    std::string out;
    put_numbers(out, end, last_time, body_bytes, stored_bytes, blob, records, chunks);
    return out;
  }
  [[nodiscard]] static BlockSummary decode(std::string_view bytes) {
    Decoder in(bytes);
    const auto count = [&] { return static_cast<std::uint32_t>(in.number()); };
    return {in.number(), in.number(), in.number(), in.number(), in.number(), count(), count()};
  }
  bool operator==(const BlockSummary&) const = default;
};

}  // namespace leveret::storage
