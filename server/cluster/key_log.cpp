#include "server/cluster/key_log.h"

#include <algorithm>
#include <cassert>

#include "server/cluster/coding.h"

namespace leveret::cluster {
namespace {

// An entry also has its place in the log, and the allocations that hold its record.
std::size_t memory_of(const KeyLog::Entry& entry) { return 160 + entry.record.bytes.size(); }

}  // namespace

KeyLog::Entry KeyLog::Entry::of(const CommitHeader& header, const storage::Commit& commit) {
  std::string record;
  put_header(record, header);
  for (const storage::Commit::Change& change : commit.changes) put_key(record, change.key);
  record.shrink_to_fit();
  return {header, storage::Value::of(std::move(record))};
}

KeyLog::Entry KeyLog::Entry::decode(std::string_view record) {
  storage::Decoder in(record);
  return {read_header(in), storage::Value::of(std::string(record))};
}

void KeyLog::Entry::add_keys_to(std::vector<storage::Key>& keys) const {
  storage::Decoder in(record.bytes);
  std::ignore = read_header(in);
  while (!in.done()) keys.push_back(read_key(in));
}

std::vector<KeyLog::Entry> KeyLog::recent() const {
  return {entries_.end() - static_cast<std::ptrdiff_t>(std::min(entries_.size(), stored_entries)), entries_.end()};
}

std::optional<std::vector<KeyLog::Entry>> KeyLog::differences_from(std::span<const Entry> other) const {
  for (std::size_t count = other.size(); count > 0; --count) {
    const CommitHeader& header = other[count - 1].header;
    const auto ours =
        std::ranges::lower_bound(entries_, header.index, {}, [](const Entry& entry) { return entry.header.index; });
    if (ours == entries_.end() || ours->header != header) continue;
    std::vector<Entry> differences(ours + 1, entries_.end());
    std::ranges::copy(other.subspan(count), std::back_inserter(differences));
    return differences;
  }
  return std::nullopt;
}

void KeyLog::append(Entry entry) {
  assert(entries_.empty() || entry.header.index == last().index + 1);
  bytes_ += memory_of(entry);
  entries_.push_back(std::move(entry));
}

void KeyLog::trim(std::uint64_t keep_from, std::size_t most_bytes) {
  while (entries_.size() > stored_entries && (entries_.front().header.index < keep_from || bytes_ > most_bytes)) {
    bytes_ -= memory_of(entries_.front());
    entries_.pop_front();
  }
}

}  // namespace leveret::cluster
