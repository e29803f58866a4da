#include "tests/simulation/checker.h"

#include "storage/run_record.h"

namespace leveret::simulation {
namespace {

std::size_t digest_of(const storage::Key& key, std::string_view value) {
  return std::hash<std::string_view>()(value) * (2 * (key.owner * 1000 + key.item) + 1);
}

cluster::Term promised_term(Volume& volume) {
  const auto record = volume.database.read(storage::CommitRecord::key);
  return record ? storage::CommitRecord::decode(record->bytes).promised_term : 0;
}

}  // namespace

Records read_records(storage::Database& database, const storage::KeyRange& range) {
  Records records;
  database.scan(range, [&](const storage::Key& key, std::string_view value) { records.emplace(key, value); });
  return records;
}

Volume& Checker::add_volume() { return volumes_.emplace_back(Volume{cluster::DiskId{volumes_.size() + 1}}); }

Version Checker::version_of(Volume& volume) {
  const auto record = volume.database.read(version_key);
  return record ? std::stoul(std::string(record->bytes)) : 0;
}

Version Checker::add_version(Version parent, Records& records) {
  const Version version = states_.size();
  records[version_key] = std::to_string(version);
  State& state = states_.emplace_back(State{parent});
  for (const auto& [key, value] : records) state.digest += digest_of(key, value);
  return version;
}

void Checker::on_etcd_change(const cluster::View& view) {
  if (view.leader && !cluster::contains(view.in_sync, view.leader->disk)) world_.fail("the leader is not in the set");
  if (view.in_sync == members_) return;
  if (!std::exchange(is_set_forced_, false) && view.in_sync.size() < members_.size()) {
    if (view.in_sync.size() < min_copies_) world_.fail("the set shrank below the minimum");
    world_.count("removals from the set");
  }
  members_ = view.in_sync;
  check_members();
}

// A disk that holds exactly some version has no half of a move, no gap, and nothing left of a rewound change.
void Checker::on_disk_job(Volume& volume) {
  const Version version = version_of(volume);
  std::size_t digest = 0;
  volume.database.scan(storage::KeyRange::of(toy_space),
                       [&](const storage::Key& key, std::string_view value) { digest += digest_of(key, value); });
  if (digest != states_.at(version).digest) {
    world_.fail(fmt::format("disk {} holds records that no broker had together", static_cast<int>(volume.id)));
  }
  const Version before = std::exchange(stored_[volume.id], version);
  if (before == version) return;
  world_.trace("disk {}: holds version {}", static_cast<int>(volume.id), version);
  if (!includes(version, before)) world_.count("rewinds");
  check_members();
}

void Checker::on_broker_start(Volume& volume, cluster::Term term) {
  if (!terms_.insert(term).second) world_.fail(fmt::format("term {} has two leaders", term));
  if (promised_term(volume) < term) world_.fail("a leader has not stored its term");
  if (promised_term(volume) > term) world_.fail("a node leads a term before the one that it has stored");
  if (volume.database.records_in(storage::Space::spilled_chunk) > 0) world_.fail("a broker found spilled records");
}

void Checker::on_serving(cluster::Term term) {
  if (term <= serving_) return;
  if (serving_ != 0) world_.count("failovers");
  serving_ = term;
}

void Checker::on_shown(cluster::Term term, storage::Id id, std::uint64_t revision) {
  check_rising(ids_, term, id, "an id");
  check_rising(revisions_, term, revision, "a revision");
}

// A deposed leader may still pass on an acknowledgement that was sent before its successor was elected. That is safe,
// so an answer is held against it only if the request came after the successor began to serve.
void Checker::on_answer(const Request& request, cluster::Term term, Version seen) {
  if (term < request.serving) world_.fail(fmt::format("term {} answered after term {} served", term, request.serving));
  if (!includes(seen, request.answered)) {
    world_.fail(fmt::format("an answer shows version {}, which lacks confirmed version {}", seen, request.answered));
  }
  if (!includes(std::max(seen, answered_), std::min(seen, answered_))) {
    world_.fail(fmt::format("versions {} and {} are both confirmed, and neither has the other", seen, answered_));
  }
  answered_ = std::max(seen, answered_);
  check_members();
  const auto copies = std::ranges::count_if(volumes_, [&](Volume& copy) { return includes(stored_[copy.id], seen); });
  if (std::cmp_less(copies, min_copies_)) world_.fail(fmt::format("version {} has only {} copies", seen, copies));
  for (const cluster::DiskId member : members_) {
    if (promised_term(volume(member)) < term) world_.fail("a member acknowledged a term that it has not stored");
  }
}

void Checker::on_counter_set(std::uint64_t value) {
  if (!counter_values_.insert(value).second) world_.fail(fmt::format("two clients set the counter to {}", value));
}

bool Checker::includes(Version later, Version earlier) const {
  while (later > earlier) later = states_[later].parent;
  return later == earlier;
}

// Any member may be the next leader, so this is what keeps a confirmed change from being lost.
void Checker::check_members() {
  for (const cluster::DiskId member : members_) {
    if (includes(stored_[member], answered_) || damage_ == std::pair(member, answered_)) continue;
    world_.fail(fmt::format("in-sync disk {} lacks confirmed version {}", static_cast<int>(member), answered_));
  }
}

void Checker::check_rising(std::map<cluster::Term, Range>& shown, cluster::Term term, std::uint64_t number,
                           const char* what) {
  const auto [own, is_first] = shown.try_emplace(term, Range{number, number});
  const bool follows_earlier = is_first ? own == shown.begin() || std::prev(own)->second.last < number
                                        : std::exchange(own->second.last, number) < number;
  const bool precedes_later = std::next(own) == shown.end() || number < std::next(own)->second.first;
  if (!follows_earlier || !precedes_later) world_.fail(fmt::format("{} was reused or went back", what));
}

}  // namespace leveret::simulation
