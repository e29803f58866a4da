#include "tests/simulation/simulation.h"

#include "tests/simulation/program.h"

namespace leveret::simulation {
namespace {

constexpr Milliseconds time_with_faults = 15s;
constexpr Milliseconds time_to_recover = 30s;
constexpr Milliseconds latest_etcd_call = 6s;
// What a commit and a change of the set can take together when the network, the disks and etcd are at their slowest.
constexpr Milliseconds longest_healthy_wait = 700ms;

class Simulation {
 public:
  explicit Simulation(World& world)
      : world_(world),
        machines_(world.one_of({2U, 3U, 3U, 3U, 4U, 5U})),
        settings_{.cluster = "simulated",
                  .min_copies = std::min<std::size_t>(machines_.size(), world.one_of({1U, 2U, 2U, 3U})),
                  .lease = world.one_of({1000ms, 2000ms}),
                  .piece_bytes = world.one_of({100U, 600U, 1U << 20U}),
                  .key_log_bytes = world.one_of({1U, 4000U, 1U << 20U})},
        request_gap_(world.one_of({40ms, 150ms, 600ms})),
        fault_gap_(world.one_of({600ms, 2000ms, 5000ms})),
        timed_faults_(world.one_of({0U, 100U, 400U})),
        lost_events_(world.one_of({0U, 300U, 1000U})) {
    // Each run leaves out some kinds of fault, so that the others come often enough to meet.
    for (const Fault fault : all_faults) {
      if (world.chance(500)) faults_.push_back(fault);
    }
    if (faults_.empty()) faults_.push_back(&Simulation::cut_power);
    world.trace("{} nodes, {} copies, a lease of {} ms, pieces of {} bytes, a key log of {} bytes", machines_.size(),
                settings_.min_copies, settings_.lease.count(), settings_.piece_bytes, settings_.key_log_bytes);
  }

  void run() {
    for (Machine& machine : machines_) machine.volume = &checker_.add_volume();
    restart_machines();
    send_requests();
    world_.after(world_.up_to(fault_gap_), [this] { inject_faults(); });
    world_.after(world_.up_to(time_with_faults), [this] { backup_ = etcd_.back_up(); });
    run_for(time_with_faults);

    if (world_.chance(300)) retire(world_.below(machines_.size()));
    world_.trace("faults end");
    world_.end_faults();
    run_for(1s);
    recover();

    // What one fault may cost can be judged only when no other is in the way, and failed calls can still reach etcd.
    run_for(latest_etcd_call);
    recover();
    if (!world_.violation().empty()) return;
    (this->*world_.one_of({&Simulation::lose_follower, &Simulation::switch_to_slow_disk, &Simulation::restore_etcd,
                           &Simulation::tear_last_commit}))();
    recover();
  }

 private:
  struct Machine {
    Volume* volume = nullptr;
    std::unique_ptr<Program> program;
    Milliseconds down_until{};
    bool is_retired = false;
  };
  using Fault = void (Simulation::*)(std::size_t victim, Milliseconds time);

  static std::string name_of(std::size_t machine) { return fmt::format("n{}", machine); }

  void run_for(Milliseconds time) {
    const Milliseconds end = world_.now() + time;
    while (world_.now() < end && world_.violation().empty()) world_.run_next_event();
  }

  void recover() {
    // With a tiny key log a follower can fall out of it during every copy, so the load has to ease.
    request_gap_ = 2s;
    const Version before = checker_.answered();
    const Milliseconds deadline = world_.now() + time_to_recover;
    while (world_.violation().empty()) {
      run_for(100ms);
      const std::string problem = find_problem(before);
      if (problem.empty()) return;
      if (world_.now() > deadline) world_.fail("the cluster did not recover: " + problem);
    }
  }

  // Returns the number of machines if none serves.
  [[nodiscard]] std::size_t find_leader() const {
    const auto leader = std::ranges::find_if(
        machines_, [](const Machine& machine) { return machine.program && machine.program->is_serving(); });
    return static_cast<std::size_t>(leader - machines_.begin());
  }

  // Returns a random machine that is running, which is the leader only if no other is.
  [[nodiscard]] std::size_t pick_follower() {
    const std::size_t leader = find_leader();
    const std::size_t first = world_.below(machines_.size());
    for (std::size_t step = 0; step < machines_.size(); ++step) {
      const std::size_t index = (first + step) % machines_.size();
      if (index != leader && machines_[index].program) return index;
    }
    return leader;
  }

  // A slow or dead follower costs one bounded pause. If the set cannot spare it, publishers are told that they wait.
  void lose_follower() {
    const std::size_t victim = pick_follower();
    if (victim == find_leader()) return;
    const Program& leader = *machines_[find_leader()].program;
    const bool can_spare = etcd_.view().in_sync.size() > settings_.min_copies;
    const bool is_slow = can_spare && world_.chance(400);
    const Milliseconds time = 4 * settings_.lease;
    world_.count(can_spare ? "lost followers" : "blocked leaders");
    request_gap_ = 100ms;
    if (is_slow) {
      world_.trace("fault: n{}'s disk is slow", victim);
      machines_[victim].volume->slowness = settings_.lease;
    } else {
      (this->*world_.one_of({&Simulation::pause, &Simulation::cut_power}))(victim, time);
    }

    unsigned pauses = 0;
    bool was_paused = false;
    for (const Milliseconds end = world_.now() + time - 200ms; world_.now() < end && world_.violation().empty();) {
      run_for(10ms);
      const bool is_paused = leader.commit_wait() >= settings_.follower_timeout();
      if (!std::exchange(was_paused, is_paused) && is_paused && ++pauses > 1) {
        world_.fail("one follower cost a second pause");
      }
      if (!leader.is_serving()) world_.fail("one follower cost the leader its term");
      const bool is_overdue = leader.commit_wait() > settings_.follower_timeout() + longest_healthy_wait;
      if (is_overdue && can_spare) world_.fail("one follower held up a commit for too long");
      if (is_overdue && !leader.are_publishers_blocked()) world_.fail("publishers wait, and have not been told why");
    }
    machines_[victim].volume->slowness = 0ms;
  }

  // A switchover ends at the node that was named. While that node stores its term, the others wait and stay in the set.
  void switch_to_slow_disk() {
    const std::size_t successor = pick_follower();
    if (successor == find_leader()) return;
    world_.trace("fault: n{} is asked to lead, and its disk is slow to store the term", successor);
    world_.count("slow successors");
    const cluster::View before = etcd_.view();
    const Milliseconds stall = settings_.lease + world_.up_to(2 * settings_.lease);
    Machine& machine = machines_[successor];
    machines_[world_.chance(500) ? successor : find_leader()].program->switch_over(name_of(successor));
    const Milliseconds deadline = world_.now() + 3s;
    while (etcd_.view().term() <= before.term() && world_.now() < deadline) world_.run_next_event();
    machine.volume->slowness = stall;
    run_for(500ms);
    machine.volume->slowness = 0ms;
    run_for(stall + 2s);
    if (!machine.program->is_serving()) world_.fail("a switchover did not end at the node that it named");
    if (etcd_.view().in_sync_changed_at != before.in_sync_changed_at) world_.fail("a switchover changed the set");
  }

  // Nothing confirmed is lost when etcd goes back to an earlier term or to nothing, and a member is forced to lead.
  void restore_etcd() {
    const cluster::View before = etcd_.view();
    // No node can tell a backup from the truth if it is of this term, or if it names disks that have fallen behind.
    const auto is_member = [&](cluster::DiskId disk) { return cluster::contains(before.in_sync, disk); };
    if (backup_.revision >= before.term() || !std::ranges::all_of(backup_.view.in_sync, is_member)) backup_ = {};
    world_.trace("fault: etcd goes back to revision {}", backup_.revision);
    world_.count("restores of etcd");
    const std::size_t chosen = pick_follower();
    if (backup_.view.in_sync != before.in_sync) checker_.expect_forced_set();
    etcd_.restore(backup_);
    run_for(6s);
    if (etcd_.view().leader && backup_.entries.empty()) world_.fail("a leader was elected after etcd lost its data");
    if (etcd_.view().leader) return;
    if (etcd_.view().in_sync != cluster::DiskSet{machines_[chosen].volume->id}) checker_.expect_forced_set();
    machines_[chosen].program->force_leader(name_of(chosen));
  }

  // Nothing confirmed is lost when every node loses power, and the first to return has lost its last commit too.
  void tear_last_commit() {
    if (settings_.min_copies == 1) return;
    const std::size_t victim = pick_follower();
    for (std::size_t index = 0; index < machines_.size(); ++index) {
      cut_power(index, index == victim ? 0ms : world_.up_to(3 * settings_.lease));
    }
    world_.trace("fault: n{} loses its last write", victim);
    world_.count("torn commits");
    Volume& volume = *machines_[victim].volume;
    volume.database.write(volume.last_write_undone);
    checker_.expect_loss_on(volume);
  }

  void restart_machines() {
    for (std::size_t index = 0; index < machines_.size(); ++index) {
      Machine& machine = machines_[index];
      if (machine.program && machine.program->process().has_ended()) machine.program.reset();
      if (machine.program || machine.is_retired || world_.now() < machine.down_until) continue;
      world_.trace("n{}: starts on disk {}", index, static_cast<int>(machine.volume->id));
      settings_.node = settings_.address = name_of(index);
      machine.program =
          std::make_unique<Program>(Surroundings{world_, checker_, etcd_, network_}, index, settings_, *machine.volume);
    }
    world_.after(world_.up_to(200ms), [this] { restart_machines(); });
  }

  // Every node that believes it leads gets requests, even one that is paused or deposed.
  void send_requests() {
    for (const Machine& machine : machines_) {
      if (machine.program && machine.program->is_serving()) machine.program->send_request();
    }
    world_.after(world_.up_to(world_.chance(300) ? 5ms : request_gap_), [this] { send_requests(); });
  }

  void on_etcd_change() {
    checker_.on_etcd_change(etcd_.view());
    for (std::size_t index = 0; index < machines_.size(); ++index) {
      const auto& program = machines_[index].program;
      if (program && etcd_.is_reachable_from(index) && !world_.fault(lost_events_)) program->notify_of_etcd_change();
    }
  }

  // The rules matter most while an election or a change of the set is under way, so faults are aimed at those moments.
  void on_etcd_write_sent() {
    if (world_.fault(timed_faults_)) world_.after(world_.up_to(60ms), [this] { inject_fault(); });
  }

  void inject_faults() {
    inject_fault();
    world_.after(world_.up_to(fault_gap_), [this] { inject_faults(); });
  }

  void inject_fault() {
    if (!world_.has_faults()) return;
    const auto& leader = etcd_.view().leader;
    const std::size_t victim =
        leader && world_.chance(400) ? std::stoul(leader->node.substr(1)) : world_.below(machines_.size());
    const Milliseconds time = world_.up_to(world_.one_of({300ms, 2000ms, 6000ms}));
    (this->*faults_[world_.below(faults_.size())])(victim, time);
  }

  void cut_power(std::size_t victim, Milliseconds time) {
    world_.trace("fault: n{} loses power for {} ms", victim, time.count());
    machines_[victim].program.reset();
    machines_[victim].down_until = world_.now() + time;
  }

  void cut_all_power(std::size_t, Milliseconds time) {
    if (!world_.chance(300)) return;
    for (std::size_t index = 0; index < machines_.size(); ++index) cut_power(index, world_.up_to(time));
  }

  void wipe(std::size_t victim, Milliseconds time) {
    if (!is_spare(victim)) return;
    cut_power(victim, time);
    world_.trace("fault: n{} loses its disk", victim);
    world_.count("wiped disks");
    machines_[victim].volume = &checker_.add_volume();
  }

  void retire(std::size_t victim) {
    if (machines_.size() == settings_.min_copies || !is_spare(victim)) return;
    world_.trace("fault: n{} stops for good", victim);
    machines_[victim].program.reset();
    machines_[victim].is_retired = true;
  }

  void pause(std::size_t victim, Milliseconds time) {
    world_.trace("fault: n{} pauses for {} ms", victim, time.count());
    if (const auto& program = machines_[victim].program) program->process().pause(time);
  }

  void leave(std::size_t victim, Milliseconds time) {
    world_.trace("fault: n{} is told to stop", victim);
    if (const auto& program = machines_[victim].program) program->leave();
    machines_[victim].down_until = world_.now() + time;
  }

  void switch_over(std::size_t victim, Milliseconds) {
    const std::string to = world_.chance(500) ? name_of(world_.below(machines_.size())) : "";
    world_.trace("fault: n{} is asked for a switchover to '{}'", victim, to);
    if (const auto& program = machines_[victim].program) program->switch_over(to);
  }

  void partition(std::size_t victim, Milliseconds time) {
    const unsigned share = world_.one_of({500U, 1000U});
    for (std::size_t other = 0; other < machines_.size(); ++other) {
      for (const auto& [from, to] : {std::pair(victim, other), std::pair(other, victim)}) {
        if (from == to || !world_.chance(share)) continue;
        world_.trace("fault: n{} cannot reach n{} for {} ms", from, to, time.count());
        network_.block(from, to, time);
      }
    }
  }

  void cut_off_from_etcd(std::size_t victim, Milliseconds time) {
    world_.trace("fault: n{} cannot reach etcd for {} ms", victim, time.count());
    etcd_.cut_off(victim, time);
  }

  void isolate(std::size_t victim, Milliseconds time) {
    partition(victim, time);
    cut_off_from_etcd(victim, time);
  }

  void stop_etcd(std::size_t, Milliseconds time) {
    for (std::size_t index = 0; index < machines_.size(); ++index) cut_off_from_etcd(index, time);
  }

  void expire_lease(std::size_t, Milliseconds) { etcd_.expire_leader_lease(); }

  void depose_unawares(std::size_t victim, Milliseconds time) {
    cut_off_from_etcd(victim, time);
    etcd_.expire_leader_lease();
  }

  void stall_disk(std::size_t victim, Milliseconds time) {
    const Milliseconds stall = world_.chance(100) ? settings_.disk_timeout() + 2s : time;
    world_.trace("fault: n{}'s disk stalls for {} ms", victim, stall.count());
    machines_[victim].volume->stalled_until = world_.now() + std::min<Milliseconds>(stall, 12s);
  }

  void fail_disk(std::size_t victim, Milliseconds time) {
    world_.trace("fault: n{}'s disk fails for {} ms", victim, time.count());
    machines_[victim].volume->failing_until = world_.now() + time;
  }

  // Whether an in-sync disk survives the loss of this machine's, whichever transactions etcd has yet to apply.
  [[nodiscard]] bool is_spare(std::size_t victim) const {
    return std::ranges::all_of(etcd_.possible_sets(), [&](const cluster::DiskSet& set) {
      return std::ranges::any_of(machines_, [&](const Machine& other) {
        return &other != &machines_[victim] && cluster::contains(set, other.volume->id);
      });
    });
  }

  [[nodiscard]] static Records replicated_records(Volume& volume) {
    Records records = read_records(volume.database, storage::KeyRange::all());
    std::erase_if(records, [](const auto& record) { return !cluster::is_replicated(record.first.space); });
    return records;
  }

  // Returns what keeps the cluster from being whole, or "".
  [[nodiscard]] std::string find_problem(Version before) {
    if (find_leader() == machines_.size()) return "no leader serves";
    const Machine& leader = machines_[find_leader()];
    if (leader.program->are_publishers_blocked()) return "publishers are blocked";
    if (checker_.answered() == before) return "nothing is confirmed";
    for (std::size_t index = 0; index < machines_.size(); ++index) {
      const Machine& machine = machines_[index];
      const bool is_member = cluster::contains(etcd_.view().in_sync, machine.volume->id);
      if (machine.is_retired) {
        if (is_member) return name_of(index) + " has stopped, and is still in the set";
        continue;
      }
      if (!machine.program || machine.program->is_leaving()) return name_of(index) + " is not running";
      if (!is_member) return name_of(index) + " is not in sync";
      const cluster::Status status = machine.program->status();
      if (!status.leader || !status.problem.empty()) return name_of(index) + " is not well: " + status.problem;
      if (machine.program->has_unanswered_command()) return name_of(index) + " has not answered a command";
      if (replicated_records(*machine.volume) != replicated_records(*leader.volume)) return name_of(index) + " differs";
      if (&machine != &leader && machine.volume->database.records_in(storage::Space::spilled_chunk) > 0) {
        return name_of(index) + " follows, and has spilled records";
      }
    }
    return "";
  }

  static constexpr std::array all_faults{
      &Simulation::cut_power,  &Simulation::cut_all_power, &Simulation::wipe,         &Simulation::pause,
      &Simulation::leave,      &Simulation::switch_over,   &Simulation::partition,    &Simulation::cut_off_from_etcd,
      &Simulation::isolate,    &Simulation::stop_etcd,     &Simulation::expire_lease, &Simulation::depose_unawares,
      &Simulation::stall_disk, &Simulation::fail_disk};

  World& world_;
  SimulatedEtcd etcd_{world_, [this] { on_etcd_change(); }, [this] { on_etcd_write_sent(); }};
  SimulatedNetwork network_{world_};
  std::vector<Machine> machines_;
  cluster::Settings settings_;
  Checker checker_{world_, settings_.min_copies};
  Milliseconds request_gap_;
  Milliseconds fault_gap_;
  unsigned timed_faults_;  // Both are chances in a thousand.
  unsigned lost_events_;
  std::vector<Fault> faults_;
  SimulatedEtcd::Backup backup_;
};

}  // namespace

void simulate(World& world) {
  try {
    Simulation(world).run();
  } catch (const std::exception& error) {
    world.fail(fmt::format("an exception escaped: {}", error.what()));
  }
}

}  // namespace leveret::simulation
