#include "tests/simulation/program.h"

namespace leveret::simulation {
namespace {

cluster::StoredState read_stored_state(Volume& volume) {
  cluster::StoredState state;
  for (const storage::KeyRange& range : cluster::StoredState::ranges()) {
    volume.database.scan(range, [&](const storage::Key& key, std::string_view value) { state.read(key, value); });
  }
  return state;
}

}  // namespace

Program::Program(const Surroundings& surroundings, std::size_t machine, const cluster::Settings& settings,
                 Volume& volume)
    : world_(surroundings.world),
      checker_(surroundings.checker),
      network_(surroundings.network),
      volume_(volume),
      process_(world_, machine),
      clock_error_(world_.up_to(world_.one_of<Milliseconds>({0ms, 10s, 48h}))),
      etcd_(surroundings.etcd, process_),
      disk_(process_, volume, [this] { checker_.on_disk_job(volume_); }),
      node_(settings, {*this, etcd_, *this, disk_}, volume.has_been_opened ? volume.id : cluster::DiskId(),
            read_stored_state(volume)) {
  network_.listen(settings.address, process_, [this](auto link) { node_.accept(std::move(link)); });
  process_.after(0ms, [this] { tick(); });
}

void Program::send_request() {
  process_.after(0ms, [this, request = checker_.new_request()] {
    if (!is_serving()) return;
    if (!broker_ || stop_) return world_.fail("clients are routed to a node that has no broker");
    broker_->take(request);
    commit_soon(world_.up_to(2ms));
  });
}

void Program::notify_of_etcd_change() {
  process_.after(world_.up_to(10ms), [this] { node_.on_etcd_changed(); });
}

void Program::switch_over(const std::string& to) {
  process_.after(0ms, [this, to, done = await_command("switchovers")] { commands_.switch_over(to, done); });
}

void Program::force_leader(const std::string& name) {
  process_.after(0ms,
                 [this, name, done = await_command("forced leaders")] { commands_.force_leader(name, false, done); });
}

cluster::Commands::Callback Program::await_command(std::string_view success) {
  ++unanswered_commands_;
  return [this, success](const cluster::Commands::Result& result) {
    if (unanswered_commands_-- == 0) world_.fail("a command was answered twice");
    const bool is_done = result.kind == cluster::Commands::Result::Kind::done;
    world_.trace("n{}: a command ends: {}", process_.machine(), is_done ? "done" : result.text);
    if (is_done) world_.count(success);
  };
}

void Program::leave() {
  if (std::exchange(is_leaving_, true)) return;
  process_.after(0ms, [this] {
    node_.leave([this] {
      if (broker_) world_.fail("a node left while it had a broker");
      world_.trace("n{}: has left", process_.machine());
      world_.count("graceful stops");
      process_.end();
    });
  });
}

// Recovery can take long, and the node gets no ticks meanwhile.
void Program::start_broker(cluster::Etcd::LeaseId) {
  if (broker_) return world_.fail("a node started a second broker");
  const cluster::Term term = node_.context().view().term();
  checker_.on_broker_start(volume_, term);
  broker_.emplace(world_, checker_, volume_, term, wall_clock());
  commits_.clear();
  has_enough_copies_ = true;
  if (world_.fault(100)) process_.pause(world_.up_to(1500ms));
  commit_soon(world_.up_to(world_.one_of({2ms, 100ms})));
}

void Program::on_commit_safe() {
  if (!broker_ || stop_ == Stop::abandon || !broker_->store().is_writing()) {
    return world_.fail("a commit was reported safe when none was awaited");
  }
  replicating_since_.reset();
  checker_.on_serving(broker_->term());
  broker_->store().committed();
  commit_soon(0ms);
}

void Program::set_enough_copies(bool has_enough) {
  if (!broker_) world_.fail("a node blocked or resumed the publishers of a broker that it does not have");
  has_enough_copies_ = has_enough;
}

void Program::stop_broker(Stop how) {
  if (!broker_) return world_.fail("a node stopped a broker that it does not have");
  stop_ = how;
  if (how == Stop::clean) broker_->store().mark_clean_stop();
  commit_soon(world_.up_to(world_.one_of({2ms, 300ms})));
}

void Program::refuse_to_join(const std::string& reason) {
  if (!reason.starts_with("a write failed")) world_.fail("a node refused to join: " + reason);
  world_.trace("n{}: exits, since {}", process_.machine(), reason);
  process_.end();
}

TimePoint Program::wall_clock() { return std::chrono::sys_days(2030y / 1 / 1) + world_.now() + clock_error_; }

void Program::log(log::Level, const std::string& text) { world_.trace("n{}: {}", process_.machine(), text); }

std::unique_ptr<cluster::Link> Program::connect(const std::string& address) {
  return network_.connect(process_, address);
}

void Program::tick() {
  node_.tick();
  commands_.tick();
  const cluster::Node::Route route = node_.route();
  const bool differs = route.kind != route_.kind || route.address != route_.address;
  if (!std::exchange(has_route_changed_, false) && differs) world_.fail("a route changed, and the host was not told");
  route_ = route;
  process_.after(cluster::tick_interval + world_.up_to(2ms), [this] { tick(); });
}

void Program::commit_soon(Milliseconds delay) {
  process_.after(delay, [this] { commit(); });
}

void Program::commit() {
  if (!broker_) return;
  storage::Store& store = broker_->store();
  if (stop_ == Stop::abandon || (stop_ && !store.can_cut() && !store.is_writing())) {
    broker_.reset();
    stop_.reset();
    replicating_since_.reset();
    node_.on_broker_stopped();
  } else if (const storage::Commit* next = store.can_cut() ? store.cut() : nullptr) {
    replicating_since_ = world_.now();
    node_.replicate(*next);
    check_key_log();
  }
}

// An entry costs at least 160 bytes, so the log must have forgotten a commit that is further back than its budget.
void Program::check_key_log() {
  const cluster::Context& context = node_.context();
  const cluster::KeyLog& key_log = context.replica.log();
  if (commits_.empty() || commits_.back() != key_log.last()) commits_.push_back(key_log.last());
  const std::size_t most = std::max(cluster::KeyLog::stored_entries, context.settings.key_log_bytes / 160);
  if (commits_.size() <= most) return;
  const std::array too_old{cluster::KeyLog::Entry{commits_[commits_.size() - 1 - most]}};
  if (key_log.differences_from(too_old)) world_.fail("the leader's key log is over its bound");
}

}  // namespace leveret::simulation
