#include "storage/log_reader.h"

#include <string>

#include "storage/coding.h"

namespace leveret::storage {
namespace {

constexpr std::size_t batch_header_bytes = 12;  // The first change's sequence number (8), and the count (4).

// How far a log has been read.
struct LogPosition {
  std::size_t whole_to = 0;                    // The end of the last whole record.
  std::optional<std::uint64_t> next_sequence;  // The sequence number that the next batch should have.
};

// A message's body may contain a copy of a log, with good checksums. Sequence numbers tell the two apart: the log's own
// batches number their changes consecutively, and each change takes at least a byte.
bool may_follow(const LogPosition& position, std::size_t offset, const Fragment& fragment) {
  if (!fragment.starts_record()) return false;
  if (!position.next_sequence || fragment.payload.size() < batch_header_bytes) return true;
  const auto sequence = little_endian<std::uint64_t>(fragment.payload, 0);
  return sequence >= *position.next_sequence && sequence - *position.next_sequence <= offset - position.whole_to;
}

// Returns the offset at which reading can resume after the bad fragment at `offset`, or nullopt.
std::optional<std::size_t> resume_after(const Fragments& fragments, const LogPosition& position, std::size_t offset) {
  // A payload is not searched if the type of its header, or the end of the file, bears out its length.
  const std::optional<FragmentHeader> header = fragments.header_at(offset);
  if (header && (!header->ends_record() || header->end == fragments.bytes().size())) offset = header->end - 1;
  while (++offset < fragments.data_end()) {
    const std::optional<Fragment> fragment = fragments.at(offset);
    if (fragment && (offset % log_block_bytes == 0 || may_follow(position, offset, *fragment))) return offset;
  }
  return std::nullopt;
}

}  // namespace

LogCondition read_log(std::string_view bytes, LogKind kind, const std::function<void(std::string_view)>& visit) {
  const Fragments fragments(bytes);
  LogCondition condition;
  LogPosition position;
  std::size_t start = 0;   // The offset at which `record` starts.
  bool is_broken = false;  // `record` lacks a fragment.
  std::string record;
  std::size_t offset = 0;
  while (offset < fragments.data_end()) {
    const std::optional<Fragment> fragment = fragments.at(offset);
    if (!fragment) {
      is_broken = true;
      offset = resume_after(fragments, position, offset).value_or(bytes.size());
      continue;
    }
    if (fragment->starts_record()) {
      start = offset;
      is_broken = false;
      record.clear();
    } else if (offset == position.whole_to) {
      is_broken = true;
    }
    record += fragment->payload;
    offset = fragment->next();
    if (is_broken || !fragment->ends_record()) continue;
    if (start > position.whole_to) condition.damage.push_back({position.whole_to, start - position.whole_to});
    position.whole_to = offset;
    if (kind == LogKind::write_ahead && record.size() >= batch_header_bytes)
      position.next_sequence = little_endian<std::uint64_t>(record, 0) + little_endian<std::uint32_t>(record, 8);
    visit(record);
  }
  if (position.whole_to < bytes.size()) {
    const bool has_later_record = start > position.whole_to;
    condition.tail = LogCondition::Tail{
        position.whole_to, has_later_record ? TailKind::damaged : classify_tail(fragments, position.whole_to)};
  }
  return condition;
}

void read_batch(std::string_view record, const std::function<void(const FileEntry&)>& visit) {
  if (record.size() < batch_header_bytes) throw Error("a batch is too short");
  auto sequence = little_endian<std::uint64_t>(record, 0);
  for (Decoder changes(record.substr(batch_header_bytes)); !changes.done();) {
    const auto kind = static_cast<FileEntry::Kind>(changes.number());
    const Key key = Key::decode(changes.bytes());
    visit({key, sequence++, kind, kind == FileEntry::Kind::deletion ? "" : changes.bytes()});
  }
}

}  // namespace leveret::storage
