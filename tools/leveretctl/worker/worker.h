#pragma once

#include <exception>
#include <map>
#include <memory>
#include <optional>

#include "tools/leveretctl/amqp_link.h"
#include "tools/leveretctl/worker/control.h"
#include "tools/leveretctl/worker/intake.h"
#include "tools/leveretctl/worker/job_pool.h"

namespace leveret::ctl {

// Feeds one queue to one handler. A message is acknowledged only when its job has succeeded, so whenever the worker or
// its connection dies, the broker still has all the rest.
class Worker {
 public:
  Worker(Address address, WorkerOptions options)
      : address_(std::move(address)), options_(std::move(options)), tuning_(options_.tuning) {}

  // Runs until it is told to stop, and has finished what it holds. Throws if the broker refuses it at the start, or if
  // its handler cannot work at all.
  void run();

 private:
  void take_turn();
  [[nodiscard]] bool takes_messages() const { return !is_stopping_ && !tuning_.paused; }
  [[nodiscard]] bool wants_deliveries() const { return takes_messages() && !tuning_.is_slow(); }
  [[nodiscard]] bool has_room() const {
    return pool_.running() < tuning_.concurrency && intake_.ready_count() < tuning_.job_size();
  }
  void connect();
  void lose_link(const LinkError& error);
  void apply_settings();
  void settle(const JobPool::Finished& finished);
  void receive();
  void fetch();
  void note_consuming();
  void start_jobs();
  void adjust_consumer();
  void keep_queue_in_use();
  void stop_deliveries();
  void show_state();
  void wait();
  void log(std::string_view text) const;

  const Address address_;
  const WorkerOptions options_;
  const WallTime started_ = wall_now();
  Tuning tuning_;
  std::unique_ptr<AmqpLink> link_;  // Null while it is not connected.
  std::uint64_t link_number_ = 0;
  Clock::time_point next_connect_;
  std::chrono::milliseconds connect_pause_{};
  std::uint64_t consumed_on_link_ = 0;          // The number of the last link on which it could consume.
  std::string consumer_;                        // Empty while there is none.
  std::optional<std::string> paused_consumer_;  // Takes the place of consumer_ while no deliveries are wanted.
  std::uint16_t prefetch_count_ = 0;
  bool is_prefetch_held_up_ = false;  // True if a delayed message is the cause.
  bool has_warned_of_delays_ = false;
  std::optional<Control> control_;
  Intake intake_{options_, tuning_};
  JobPool pool_{options_};
  bool is_stopping_ = false;
  std::exception_ptr failure_;
  std::map<Outcome::Verdict, std::uint64_t> counts_;
};

}  // namespace leveret::ctl
