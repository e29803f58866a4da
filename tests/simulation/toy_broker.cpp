#include "tests/simulation/toy_broker.h"

namespace leveret::simulation {

ToyBroker::ToyBroker(World& world, Checker& checker, Volume& volume, cluster::Term term, TimePoint now)
    : world_(world),
      checker_(checker),
      term_(term),
      store_(volume.database, now, storage::Store::Mode::replicated),
      records_(read_records(volume.database, storage::KeyRange::of(toy_space))),
      version_(Checker::version_of(volume)),
      extra_reads_(world.one_of({0U, 0U, 950U})) {}

// A deposed leader's first write holds up all its later answers, so only one that mostly reads could give a stale one.
void ToyBroker::take(const Checker::Request& request) {
  Answer answer{request, store_.open_commit()};
  switch (world_.fault(extra_reads_) ? 7 : world_.below(8)) {
    case 0:
    case 1: append(); break;
    case 2:
    case 3: move_or_delete(); break;
    case 4:
    case 5: answer.counter_set_to = compare_and_set(); break;
    case 6: store_.put({storage::Space::spilled_chunk, world_.below(2)}, "transient"); break;
    default: world_.count("reads");
  }
  answer.seen = version_;
  answers_.push_back(answer);
  store_.await(*this);
}

void ToyBroker::on_sync() {
  for (; !answers_.empty() && store_.is_synced(answers_.front().commit); answers_.pop_front()) {
    const Answer& answer = answers_.front();
    world_.trace("term {}: answers with version {}", term_, answer.seen);
    world_.count("answers");
    checker_.on_answer(answer.request, term_, answer.seen);
    if (answer.counter_set_to) checker_.on_counter_set(*answer.counter_set_to);
  }
  if (!answers_.empty()) store_.await(*this);
}

// A consumer sees the id and the revision before the publisher gets its confirm. A large value is sent in parts.
void ToyBroker::append() {
  const storage::Id id = store_.next_id();
  const std::uint64_t revision = store_.next_revision();
  checker_.on_shown(term_, id, revision);
  const std::string padding(world_.chance(10) ? 4096 : 0, '.');
  put(random_key(), std::to_string(revision) + padding);
  finish_change();
}

void ToyBroker::move_or_delete() {
  auto record = records_.extract(random_key());
  if (!record) return;
  store_.erase(record.key());
  if (world_.chance(600)) put(random_key(), record.mapped());
  finish_change();
}

std::optional<std::uint64_t> ToyBroker::compare_and_set() {
  constexpr storage::Key key{toy_space, 1};
  const std::uint64_t value = records_.contains(key) ? std::stoull(records_[key]) : 0;
  const std::uint64_t expected = value - world_.below(2);
  if (expected != value) {
    world_.count("refusals");
    return std::nullopt;
  }
  put(key, std::to_string(value + 1));
  finish_change();
  return value + 1;
}

storage::Key ToyBroker::random_key() { return {toy_space, 2, world_.below(16)}; }

void ToyBroker::put(const storage::Key& key, const std::string& value) {
  records_[key] = value;
  store_.put(key, value);
}

void ToyBroker::finish_change() {
  const Version parent = std::exchange(version_, checker_.add_version(version_, records_));
  world_.trace("term {}: makes version {} from {}", term_, version_, parent);
  store_.put(version_key, records_[version_key]);
}

}  // namespace leveret::simulation
