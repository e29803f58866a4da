#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "storage/coding.h"
#include "storage/key.h"

// The records in a journal's block. A disk's bandwidth bounds the rate of a busy cache, so they are kept short.
namespace leveret::storage {

struct JournalLimits {
  std::size_t block_bytes = 64U << 10U;
  std::size_t dead_bytes_tolerated = 4U << 20U;
};

struct JournalRecord {
  enum class Kind : std::uint8_t { value = 0, transient_value = 1, erasure = 2 };

  std::string_view key;
  Kind kind = Kind::value;  // An erasure stores none of the fields below.
  std::uint64_t revision = 0;
  std::uint64_t rank = 0;
  std::uint64_t deadline = 0;  // Microseconds since 1970, or zero.
  std::uint64_t put_at = 0;    // Microseconds since 1970, or zero.
  std::uint32_t attempts = 0;
  std::uint32_t body_bytes = 0;
  // If nonzero, this blob contains the message, and `value` is empty or an envelope that replaces the blob's.
  Id blob = 0;
  std::string_view value;
  // If not empty, `value` is only the body, and the message came to the journal's owner with `key` as its routing key.
  std::string_view properties;

  bool operator==(const JournalRecord&) const = default;
};

// Builds one block. A record's revision and time are stored as differences from the record before.
class JournalWriter {
 public:
  [[nodiscard]] const std::string& bytes() const { return bytes_; }
  void reserve(std::size_t size) { bytes_.reserve(size); }
  void write(const JournalRecord& record);
  // Returns the block, and starts another.
  [[nodiscard]] std::string finish() { return std::move(std::exchange(*this, {}).bytes_); }

 private:
  std::string bytes_;
  std::uint64_t revision_ = 0;
  std::uint64_t put_at_ = 0;
};

// Reads a block from its start. Throws Error if it is malformed.
class JournalReader {
 public:
  explicit JournalReader(std::string_view block) : size_(block.size()), decoder_(block) {}

  // Reads a record from anywhere in a block, except for its revision and time.
  [[nodiscard]] static JournalRecord read_alone(std::string_view record) { return JournalReader(record).read(); }

  [[nodiscard]] bool done() const { return decoder_.done(); }
  [[nodiscard]] std::size_t offset() const { return size_ - decoder_.remaining(); }
  [[nodiscard]] JournalRecord read();

 private:
  std::size_t size_;
  Decoder decoder_;
  std::uint64_t revision_ = 0;
  std::uint64_t put_at_ = 0;
};

}  // namespace leveret::storage
