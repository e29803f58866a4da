#include "server/exchanges/last_value/history.h"

#include <algorithm>

namespace leveret::last_value {
namespace {

// A key's records are scattered, so reading its history reads a block for each. Small blocks make that cheap.
constexpr std::size_t history_block_bytes = 16U << 10U;
constexpr std::uint64_t dead_blocks_tolerated = 64;
// Up to this many records, a sweep is cheap enough to run whenever one is dead and room is short.
constexpr std::uint64_t few_records = 128;
constexpr std::int64_t bytes_swept_per_byte_appended = 3;

}  // namespace

// What a record says about its message.
struct History::Note {
  std::string_view key;
  KeyChange change;
  std::uint64_t number = 0;
  std::uint64_t distance = 0;  // How far back the key's previous record is, or zero.

  // The change's time is stored only if it is not the record's.
  void write(std::string& out, TimePoint record_time) const {
    storage::put_bytes(out, key);
    storage::put_numbers(out, change.revision, change.time != record_time ? to_stored(change.time) : 0,
                         to_stored(change.deadline), change.is_deletion ? 1U : 0U, number, distance);
  }
  [[nodiscard]] static Note of(const LogRecord& record) {
    storage::Decoder in(record.note);
    const auto time = [&](std::uint64_t stored) { return from_stored(stored != 0 ? stored : record.time); };
    return {in.bytes(),
            {in.number(), time(in.number()), from_stored(in.number()), in.number() != 0, record.offset},
            in.number(),
            in.number()};
  }
};

History::History(MessageLog& log, Keys keys) : log_(log), keys_(keys) {
  log_.limit_blocks(history_block_bytes);
  log_.count_at_most(past_);
}

void History::set_depth(std::uint32_t depth) {
  const bool is_lower = depth < std::exchange(depth_, depth);
  if (!is_lower) return;
  if (!is_kept()) return clear();
  start_sweep();
}

// A chain that does not end in its key's present state was forgotten, or has lost its end.
void History::recover(std::uint64_t horizon) {
  MessageLog::Position position;
  log_.read(position, log_.end(), [&](const LogRecord& record) {
    ++records_;
    body_bytes_ += record.body_bytes;
    const Note note = Note::of(record);
    const KeyState state = recover_state(record, note, horizon);
    if (state.entry == nullptr) return true;
    Chain& chain = chain_of(state);
    const bool continues = note.distance != 0 && record.offset - note.distance == chain.offset;
    chain = {note.change.revision, record.offset, static_cast<std::uint32_t>(record.body_bytes),
             continues ? std::min(chain.length + 1, depth_) : 1, note.number};
    return true;
  });
  if (!is_kept() || log_.empty()) return clear();
  for (const bool is_deletion : {false, true}) {
    const MessageMap& map = is_deletion ? keys_.deletions : keys_.values;
    for (std::size_t index = 0; index < map.end_index(); ++index) {
      const KeptMessage* entry = map.at_index(index);
      if (entry == nullptr) continue;
      Chain& chain = chain_of({entry, is_deletion});
      const std::uint32_t length = std::exchange(chain.length, 0);
      if (chain.revision == entry->revision()) set_length(chain, length);
    }
  }
  swept_bytes_ = log_.stored_bytes() / records_ * live_records_;
  start_sweep_if_due();
}

KeyState History::recover_state(const LogRecord& record, const Note& note, std::uint64_t horizon) {
  const KeyState state = keys_.find(note.key);
  const KeyChange& change = note.change;
  const bool is_newer =
      state.entry != nullptr ? change.revision > state.entry->revision() : horizon != 0 && change.revision >= horizon;
  if (!is_newer || change.is_deletion) return state;
  if (state.is_deletion && state.entry != nullptr) {
    chain_of(state) = {};
    keys_.deletions.erase(*state.entry);
  }
  const Stamp stamp{change.revision, change.revision, change.deadline};
  return {&keys_.values.put_postponed(note.key, log_.message(record), stamp, change.time)};
}

// The present state may be from before the history was kept, or have been trimmed. It is then appended first.
History::Chain History::detach(KeyState state) {
  if (state.entry == nullptr) return {};
  Chain chain = std::exchange(chain_of(state), {});
  if (chain.length == 0) write(chain, state, *keys_.message(state));
  return chain;
}

void History::append(Chain chain, KeyState state, const Message& message) {
  write(chain, state, message);
  chain_of(state) = chain;
  if (!is_sweeping()) return start_sweep_if_due();
  sweep_debt_ += bytes_swept_per_byte_appended *
                 static_cast<std::int64_t>(std::min(note_.size() + message.image_size(), log_.block_bytes()));
  while (sweep_debt_ > 0 && is_sweeping()) sweep_debt_ -= static_cast<std::int64_t>(sweep_some());
}

void History::forget(KeyState state) {
  if (!chains_) return;
  Chain& chain = chain_of(state);
  forgotten_records_ += chain.length;
  replaced_bytes_ += std::uint64_t{chain.length} * chain.body_bytes;
  set_length(chain, 0);
  if (!is_sweeping()) start_sweep_if_due();
}

History::Walk History::start_walk(KeyState state, std::uint32_t most, std::uint64_t since) {
  const Chain chain = chains_ ? chain_of(state) : Chain();
  const std::uint32_t length = std::min({chain.length, depth_, most + 1});
  return {chain.offset, length > 1 ? length : 0, since, state.entry->revision()};
}

void History::step(Walk& walk) {
  const std::uint32_t left = std::exchange(walk.left, 0);
  MessageLog::Position position{walk.next};
  log_.read(position, walk.next + 1, [&](const LogRecord& record) {
    const Note note = Note::of(record);
    if (note.change.revision <= walk.since) return false;
    if (note.change.revision != walk.present) walk.found.push_back(note.change);
    walk.next -= note.distance;
    if (note.distance != 0) walk.left = left - 1;
    return false;
  });
}

std::vector<KeyChange> History::past_of(KeyState state, std::uint64_t since) {
  Walk walk = start_walk(state, depth_, since);
  while (walk.left > 0) step(walk);
  return {walk.found.rbegin(), walk.found.rend()};
}

MessagePtr History::message_of(const KeyChange& change) {
  MessagePtr message;
  MessageLog::Position position{change.offset};
  log_.read(position, change.offset + 1, [&](const LogRecord& record) {
    if (Note::of(record).change.revision == change.revision) message = log_.message(record);
    return false;
  });
  return message;
}

// Dead records go before live ones if a sweep would free a fair share of what it reads.
void History::shrink() {
  const std::uint64_t dead_records = records_ - live_records_;
  const bool is_worth_sweeping =
      records_ <= few_records || 4 * dead_records >= records_ || 4 * replaced_bytes_ >= log_.stored_bytes();
  if (!is_sweeping() && dead_records > 0 && is_worth_sweeping) start_sweep();
  if (is_sweeping()) {
    sweep_some();
  } else {
    trim_oldest();
  }
}

bool History::tidy(TimePoint expired_through, Slice& slice) {
  while (slice.take_step()) {
    if (!log_.empty() && log_.first_block().end <= floor_.offset) {
      log_.drop_first_block();
    } else if (oldest_time() <= expired_through) {
      trim_oldest();
    } else if (is_sweeping()) {
      sweep_some();
    } else {
      return true;
    }
  }
  return false;
}

TimePoint History::oldest_time() {
  TimePoint time = never;
  log_.read(floor_, log_.end(), [&](const LogRecord& record) {
    time = from_stored(record.time);
    return false;
  });
  return time;
}

History::Chain& History::chain_of(KeyState state) {
  if (!chains_) chains_ = std::make_unique<std::array<Chains, 2>>();
  Chains& chains = chains_->at(state.is_deletion ? 1 : 0);
  if (state.entry->index() >= chains.size()) chains.resize(std::size_t{state.entry->index()} + 1);
  return chains[state.entry->index()];
}

// A chain that is longer than a lowered depth is cut here, when one of its records is next met.
History::Chain* History::live_chain(const LogRecord& record) {
  const Note note = Note::of(record);
  const KeyState state = keys_.find(note.key);
  if (state.entry == nullptr) return nullptr;
  Chain& chain = chain_of(state);
  if (chain.length > depth_) set_length(chain, depth_);
  return chain.number - note.number < chain.length ? &chain : nullptr;
}

void History::write(Chain& chain, KeyState state, const Message& message) {
  const std::uint32_t length = chain.length;
  const Note note{state.entry->key(), state.change(), length > 0 ? chain.number + 1 : log_.end(),
                  length > 0 ? log_.end() - chain.offset : 0};
  note_.clear();
  note.write(note_, log_.next_time());
  set_length(chain, 0);
  chain = {note.change.revision, log_.append(message, note_), static_cast<std::uint32_t>(message.body_size()), 0,
           note.number};
  set_length(chain, std::min(length + 1, depth_));
  ++records_;
  body_bytes_ += message.body_size();
  if (length >= depth_) replaced_bytes_ += message.body_size();
}

void History::set_length(Chain& chain, std::uint32_t length) {
  if (chain.length > 0) present_bytes_ -= chain.body_bytes;
  if (length > 0) present_bytes_ += chain.body_bytes;
  const std::uint64_t before = std::max(chain.length, 1U) - 1;
  const std::uint64_t after = std::max(length, 1U) - 1;
  past_.messages = past_.messages - before + after;
  past_.body_bytes = past_.body_bytes - before * chain.body_bytes + after * chain.body_bytes;
  log_.count_at_most(past_);
  live_records_ = live_records_ - std::exchange(chain.length, length) + length;
}

// The blocks are left for tidy() to drop.
void History::clear() {
  keys_.values.write_postponed();
  log_.close_block();
  chains_.reset();
  past_ = {};
  log_.count_at_most(past_);
  floor_ = {log_.end()};
  records_ = live_records_ = body_bytes_ = present_bytes_ = swept_bytes_ = sweep_next_ = sweep_end_ = 0;
}

void History::start_sweep() {
  log_.close_block();
  sweep_next_ = log_.begin();
  sweep_end_ = log_.end();
  sweep_debt_ = 0;
  swept_bytes_ = replaced_bytes_ = forgotten_records_ = 0;
}

void History::start_sweep_if_due() {
  const std::uint64_t tolerated_bytes = dead_blocks_tolerated * log_.block_bytes();
  const std::uint64_t expected_bytes = forgotten_records_ > live_records_ ? 0 : 2 * swept_bytes_;
  if (records_ > live_records_ && log_.stored_bytes() > expected_bytes + tolerated_bytes) start_sweep();
}

std::size_t History::sweep_some() {
  std::size_t bytes_read = 0;
  sweep_next_ = log_.compact(sweep_next_, sweep_end_, [&](const LogRecord& record) {
    bytes_read += record.note.size() + record.message.size();
    if (record.offset < floor_.offset) return false;
    if (live_chain(record) != nullptr) return true;
    --records_;
    body_bytes_ -= record.body_bytes;
    return false;
  });
  if (!is_sweeping()) swept_bytes_ = log_.stored_bytes() / std::max<std::uint64_t>(log_.records(), 1) * live_records_;
  return bytes_read;
}

// The newest block is left to tidy(), since under a size limit each update may trim the log to its end.
void History::trim_oldest() {
  bool is_done = false;
  log_.read(floor_, log_.end(), [&](const LogRecord& record) {
    if (std::exchange(is_done, true)) return false;
    if (Chain* chain = live_chain(record)) {
      set_length(*chain, chain->length - 1);
      if (chain->length == 0) keys_.values.write_postponed();
    }
    --records_;
    body_bytes_ -= record.body_bytes;
    return true;
  });
  if (!log_.empty() && log_.first_block().end <= floor_.offset && log_.first_block().end < log_.end())
    log_.drop_first_block();
}

}  // namespace leveret::last_value
