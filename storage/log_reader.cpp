#include "storage/log_reader.h"

#include <string>

#include "storage/coding.h"

namespace leveret::storage {
namespace {

constexpr std::size_t log_block_bytes = 32U << 10U;
constexpr std::size_t fragment_header_bytes = 7;  // Checksum (4), length (2), type (1).

struct Fragment {
  enum class Type : std::uint8_t { full = 1, first = 2, middle = 3, last = 4 };

  Type type;
  std::string_view payload;
  std::size_t next;  // The offset of the fragment after it.

  [[nodiscard]] bool starts_record() const { return type == Type::full || type == Type::first; }
  [[nodiscard]] bool ends_record() const { return type == Type::full || type == Type::last; }
};

class Fragments {
 public:
  explicit Fragments(std::string_view bytes) : bytes_(bytes), data_end_(bytes.find_last_not_of('\0') + 1) {}

  [[nodiscard]] bool only_zeros_from(std::size_t offset) const { return offset >= data_end_; }

  [[nodiscard]] std::optional<Fragment> at(std::size_t offset) const {
    const std::optional<std::size_t> end = stated_end(offset);
    if (!end || *end > bytes_.size()) return std::nullopt;
    const std::string_view typed = bytes_.substr(offset + 6, *end - offset - 6);
    if (masked_checksum(typed) != little_endian<std::uint32_t>(bytes_, offset)) return std::nullopt;
    const std::size_t room = log_block_bytes - *end % log_block_bytes;
    return Fragment{static_cast<Fragment::Type>(typed.front()), typed.substr(1),
                    room < fragment_header_bytes ? *end + room : *end};
  }

  // Whether the data ends before the fragment at `offset` does.
  [[nodiscard]] bool is_cut_short(std::size_t offset) const {
    return offset + fragment_header_bytes > data_end_ || stated_end(offset).value_or(0) > data_end_;
  }

  // Where reading can go on after the bad fragment at `offset`.
  [[nodiscard]] std::optional<std::size_t> resume_after(std::size_t offset) const {
    while (++offset < data_end_) {
      if (offset % log_block_bytes == 0 ? at(offset).has_value() : fills_block_from(offset)) return offset;
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] std::optional<std::size_t> stated_end(std::size_t offset) const {
    if (offset + fragment_header_bytes > bytes_.size()) return std::nullopt;
    const auto type = static_cast<Fragment::Type>(bytes_[offset + 6]);
    const std::size_t size = fragment_header_bytes + little_endian<std::uint16_t>(bytes_, offset + 4);
    const bool fits = offset % log_block_bytes + size <= log_block_bytes;
    return fits && type >= Fragment::Type::full && type <= Fragment::Type::last ? std::optional(offset + size)
                                                                                : std::nullopt;
  }

  // One good fragment is not enough, because a message's body may hold a copy of a log.
  [[nodiscard]] bool fills_block_from(std::size_t offset) const {
    while (const std::optional<Fragment> fragment = at(offset)) {
      offset = fragment->next;
      if (offset % log_block_bytes == 0 || only_zeros_from(offset)) return true;
    }
    return false;
  }

  std::string_view bytes_;
  std::size_t data_end_;
};

}  // namespace

LogCondition read_log(std::string_view bytes, const std::function<void(std::string_view)>& visit) {
  const Fragments fragments(bytes);
  LogCondition condition;
  std::size_t whole_to = 0;  // The end of the last whole record.
  std::size_t start = 0;     // Of `record`.
  bool is_broken = false;    // `record` lacks a fragment.
  std::string record;
  std::size_t offset = 0;
  while (!fragments.only_zeros_from(offset)) {
    const std::optional<Fragment> fragment = fragments.at(offset);
    if (!fragment) {
      const std::optional<std::size_t> resumed = fragments.resume_after(offset);
      if (!resumed) break;
      is_broken = true;
      offset = *resumed;
      continue;
    }
    if (fragment->starts_record()) {
      start = offset;
      is_broken = false;
      record.clear();
    } else if (offset == whole_to) {
      is_broken = true;
    }
    record += fragment->payload;
    offset = fragment->next;
    if (is_broken || !fragment->ends_record()) continue;
    if (start > whole_to) condition.damage.push_back({whole_to, start - whole_to});
    whole_to = offset;
    visit(record);
  }
  if (whole_to >= bytes.size()) return condition;
  if (!is_broken && start <= whole_to && fragments.is_cut_short(offset)) {
    condition.torn_at = whole_to;
  } else {
    condition.damage.push_back({whole_to, bytes.size() - whole_to});
  }
  return condition;
}

void read_batch(std::string_view record, const std::function<void(const FileEntry&)>& visit) {
  constexpr std::size_t header_bytes = 12;  // The first change's sequence number (8), and the count (4).
  if (record.size() < header_bytes) throw Error("a batch is too short");
  auto sequence = little_endian<std::uint64_t>(record, 0);
  for (Decoder changes(record.substr(header_bytes)); !changes.done();) {
    const auto kind = static_cast<FileEntry::Kind>(changes.number());
    const Key key = Key::decode(changes.bytes());
    visit({key, sequence++, kind, kind == FileEntry::Kind::deletion ? "" : changes.bytes()});
  }
}

}  // namespace leveret::storage
