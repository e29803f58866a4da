#include "storage/log_tail.h"

#include <algorithm>

namespace leveret::storage {
namespace {

constexpr std::size_t disk_page_bytes = 4096;

// Returns whether a page that overlaps `from` to `to` is all zeros, ignoring the synced bytes before `tail_start`.
bool has_unwritten_page(std::string_view bytes, std::size_t tail_start, std::size_t from, std::size_t to) {
  for (std::size_t page = from - from % disk_page_bytes; page < std::min(to, bytes.size()); page += disk_page_bytes) {
    const std::size_t first = std::max(page, tail_start);
    if (bytes.substr(first, page + disk_page_bytes - first).find_first_not_of('\0') == std::string_view::npos)
      return true;
  }
  return false;
}

// A damaged length can make a whole fragment look cut short, but the checksum still matches at the true length.
bool has_wrong_length(const Fragments& fragments, std::size_t offset) {
  for (std::size_t end = offset + fragment_header_bytes; end <= fragments.data_end(); ++end) {
    if (fragments.checksum_matches(offset, end)) return true;
  }
  return false;
}

bool may_be_in_torn_record(const Fragments& fragments, std::size_t tail_start, std::size_t offset,
                           const FragmentHeader& header) {
  if (header.starts_record() != (offset == tail_start)) return false;
  // The file grows past a record only once that record is synced.
  if (header.ends_record() && header.end < fragments.bytes().size()) return false;
  if (header.end > fragments.data_end()) return !has_wrong_length(fragments, offset);
  return fragments.checksum_matches(offset, header.end) ||
         has_unwritten_page(fragments.bytes(), tail_start, offset, header.end);
}

}  // namespace

TailKind classify_tail(const Fragments& fragments, std::size_t start) {
  TailKind kind = TailKind::torn;
  // One record has one fragment in each block.
  for (std::size_t offset = start; offset + fragment_header_bytes <= fragments.data_end();
       offset = end_of_block(offset)) {
    if (has_unwritten_page(fragments.bytes(), start, offset, offset + fragment_header_bytes) && !fragments.at(offset)) {
      kind = TailKind::lacks_headers;
      continue;
    }
    const std::optional<FragmentHeader> header = fragments.header_at(offset);
    if (!header || !may_be_in_torn_record(fragments, start, offset, *header)) return TailKind::damaged;
  }
  return kind;
}

}  // namespace leveret::storage
