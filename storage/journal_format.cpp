#include "storage/journal_format.h"

namespace leveret::storage {
namespace {

// A record's kind shares a number with these flags. Formats before 6 have none of them.
constexpr std::uint64_t kind_mask = 3;
constexpr std::uint64_t has_differences = 4;
constexpr std::uint64_t has_details = 8;
constexpr std::uint64_t has_properties = 16;

// Moves the sign to the lowest bit, so that a small difference is a small number whichever way it goes.
std::uint64_t zigzag(std::uint64_t difference) { return difference << 1U ^ (0 - (difference >> 63U)); }
std::uint64_t unzigzag(std::uint64_t number) { return number >> 1U ^ (0 - (number & 1U)); }

}  // namespace

void JournalWriter::write(const JournalRecord& record) {
  put_bytes(bytes_, record.key);
  const auto kind = static_cast<std::uint64_t>(record.kind);
  if (record.kind == JournalRecord::Kind::erasure) return put_number(bytes_, kind);
  const bool is_detailed = (record.rank | record.deadline | record.attempts | record.blob) != 0;
  const bool is_split = !record.properties.empty();
  put_numbers(bytes_, kind | has_differences | (is_detailed ? has_details : 0) | (is_split ? has_properties : 0),
              zigzag(record.revision - std::exchange(revision_, record.revision)),
              zigzag(record.put_at - std::exchange(put_at_, record.put_at)), record.body_bytes,
              is_split ? record.properties.size() : record.value.size());
  bytes_.append(record.properties).append(record.value);
  if (is_detailed) put_numbers(bytes_, record.rank, record.deadline, record.attempts, record.blob);
}

JournalRecord JournalReader::read() {
  const auto count = [this] { return static_cast<std::uint32_t>(decoder_.number()); };
  const std::string_view key = decoder_.bytes();
  const std::uint64_t flags = decoder_.number_below(2 * has_properties);
  const auto kind = static_cast<JournalRecord::Kind>(flags & kind_mask);
  if (kind > JournalRecord::Kind::erasure) Decoder::malformed();
  if (kind == JournalRecord::Kind::erasure) return {key, kind};
  if ((flags & has_differences) == 0) {
    return {key,     kind,    decoder_.number(), decoder_.number(), decoder_.number(), decoder_.number(),
            count(), count(), decoder_.number(), decoder_.bytes()};
  }

  JournalRecord record{key, kind};
  record.revision = revision_ += unzigzag(decoder_.number());
  record.put_at = put_at_ += unzigzag(decoder_.number());
  record.body_bytes = count();
  record.value = decoder_.bytes();
  if ((flags & has_properties) != 0) record.properties = std::exchange(record.value, decoder_.take(record.body_bytes));
  if ((flags & has_details) == 0) return record;
  record.rank = decoder_.number();
  record.deadline = decoder_.number();
  record.attempts = count();
  record.blob = decoder_.number();
  return record;
}

}  // namespace leveret::storage
