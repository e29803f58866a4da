#include "tools/leveretctl/moving/migrate_queues.h"

#include <algorithm>
#include <fmt/format.h>

#include "tools/leveretctl/moving/headers.h"
#include "tools/leveretctl/moving/members.h"
#include "tools/leveretctl/moving/probes.h"
#include "tools/leveretctl/moving/shovel.h"

namespace leveret::ctl {
namespace {

// Publishers that have not been stopped would keep the passes going for ever.
constexpr int most_passes = 10;
// A dead letter is in neither of its queues for a moment, so the source must be found empty twice, this far apart.
constexpr std::chrono::milliseconds settling_time{500};
// RabbitMQ renews the figures in its API every 5 s.
constexpr std::chrono::milliseconds statistics_age = std::chrono::seconds(12);
constexpr std::string_view source_offset_header = "x-original-stream-offset";

// Asks over AMQP, since the counts in RabbitMQ's API are seconds old.
class QueueCounter {
 public:
  explicit QueueCounter(const Migration& migration) : migration_(migration) {}

  AmqpLink::QueueCounts count(const MigratedQueue& queue) {
    try {
      if (!link_ || vhost_ != queue.vhost) link_.emplace(migration_.source(queue.vhost));
      vhost_ = queue.vhost;
      return link_->inspect_queue(queue.name);
    } catch (const LinkError& error) {
      link_.reset();
      // RabbitMQ gives the same code for a queue whose node is down, and that queue still has its messages.
      if (!std::string_view(error.what()).starts_with("NOT_FOUND - no queue")) throw;
      // The API puts this character for bytes that are not UTF-8, so the queue may well be there.
      if (queue.name.find("\uFFFD") != std::string::npos)
        throw std::runtime_error("its name is not UTF-8; shovel it to another queue, and delete it");
      return {};
    }
  }
  void disconnect() { link_.reset(); }

 private:
  const Migration& migration_;
  std::string vhost_;
  std::optional<AmqpLink> link_;
};

Shovel shovel_for(const Migration& migration, const MigratedQueue& queue) {
  return {.name = fmt::format("queue '{}' in '{}'", queue.name, queue.vhost),
          .source = {.brokers = {migration.source(queue.vhost)},
                     .queue = queue.name,
                     .may_consume = !queue.is_auto_delete,
                     .prefetch = queue.prefetch,
                     .is_backlog_only = true},
          .target = {.brokers = {migration.target(queue.vhost)},
                     .name = queue.name,
                     .impersonates = migration.impersonates,
                     .is_known_impersonator = true},
          .idle_timeout = migration.idle_timeout,
          .delivery_limit = queue.delivery_limit};
}

void run_with_progress(const Shovel& shovel, MigratedQueue& queue) {
  Progress progress(printable(shovel.name));
  const std::uint64_t before = queue.moved;
  run_shovel(shovel, [&](std::uint64_t more, std::uint64_t total) {
    queue.moved += more;
    progress.show(queue.moved - before, total);
  });
}

// Past its length limit, a queue would confirm each message and drop its oldest.
void move_queue(const Migration& migration, MigratedQueue& queue) {
  if (queue.name.starts_with("amq.")) throw std::runtime_error("its name is reserved; shovel it to another queue");
  Shovel shovel = shovel_for(migration, queue);
  const json::value here = migration.to.api().get({"queues", queue.vhost, queue.name});
  if (const auto limit = count_member(member(here, "effective_settings"), "max_length")) {
    shovel.source.most_messages = *limit - std::min(*limit, count_member(here, "messages_ready").value_or(0));
    if (shovel.source.most_messages == 0) throw std::runtime_error("it is at its length limit here");
  }
  run_with_progress(shovel, queue);
}

// A stream keeps what is read. Each copy has its old offset in a header, from which the next run goes on.
void copy_stream(const Migration& migration, MigratedQueue& stream) {
  Shovel shovel = shovel_for(migration, stream);
  shovel.source.stream_start = StreamStart{"first"};
  if (AmqpLink(migration.target(stream.vhost)).inspect_queue(stream.name).ready > 0) {
    const auto last = last_in_stream(migration.target(stream.vhost), stream.name);
    const auto offset = last ? header_of(*last, source_offset_header).as_integer() : std::nullopt;
    if (!offset) throw std::runtime_error("its last message here was not migrated, so it is not known where to go on");
    shovel.source.stream_start = StreamStart{*offset + 1};
  }
  shovel.amend = [](RawMessage& message) {
    rename_header(message.properties, stream_offset_field, source_offset_header);
  };
  run_with_progress(shovel, stream);
}

// Returns whether anything has moved.
bool make_pass(const Migration& migration, std::vector<MigratedQueue>& queues) {
  QueueCounter counter(migration);
  bool has_moved = false;
  for (MigratedQueue& queue : queues) {
    if (is_stop_requested() || !queue.problem.empty()) continue;
    const std::uint64_t before = queue.moved;
    try {
      if (queue.type != "stream" && counter.count(queue).ready == 0) continue;
      counter.disconnect();
      if (queue.type == "stream") {
        copy_stream(migration, queue);
      } else {
        move_queue(migration, queue);
      }
    } catch (const std::runtime_error& error) {
      queue.problem = error.what();
    }
    has_moved |= queue.moved > before;
  }
  return has_moved;
}

// Only the API counts messages that a client holds without a consumer. Its figures are seconds old, and may be of an
// interrupted run's own messages, so they are given time to fall to zero.
void find_held_messages(const Migration& migration, std::vector<MigratedQueue>& queues) {
  const Clock::time_point deadline =
      Clock::now() + std::min(statistics_age, migration.idle_timeout.value_or(statistics_age));
  for (MigratedQueue& queue : queues) {
    if (queue.type == "stream" || !queue.problem.empty()) continue;
    try {
      while (queue.unacknowledged > 0 && !is_stop_requested()) {
        const json::value there = migration.from.api().get({"queues", queue.vhost, queue.name});
        queue.unacknowledged = count_member(there, "messages_unacknowledged").value_or(0);
        if (queue.unacknowledged == 0 || Clock::now() >= deadline) break;
        wait_for_input({stop_descriptor()}, Clock::now() + settling_time);
      }
      if (queue.unacknowledged > 0)
        queue.problem = fmt::format("a client there holds {} unacknowledged", queue.unacknowledged);
    } catch (const std::runtime_error& error) {
      queue.problem = error.what();
    }
  }
}

void add_later_queues(const Migration& migration, std::vector<MigratedQueue>& queues) {
  std::set<std::pair<std::string, std::string>> known;
  for (const MigratedQueue& queue : queues) known.emplace(queue.vhost, queue.name);
  for (MigratedQueue& queue : queues_to_migrate(migration)) {
    if (known.contains({queue.vhost, queue.name})) continue;
    queue.problem = "it was declared during the migration";
    queues.push_back(std::move(queue));
  }
}

}  // namespace

void count_queues(const Migration& migration, std::vector<MigratedQueue>& queues) {
  QueueCounter counter(migration);
  for (MigratedQueue& queue : queues) {
    try {
      const AmqpLink::QueueCounts counts = counter.count(queue);
      queue.left = counts.ready;
      if (counts.consumers > 0 && queue.type != "stream" && queue.problem.empty())
        queue.problem = "it has consumers there, which may hold more messages";
    } catch (const std::runtime_error& error) {
      if (queue.problem.empty()) queue.problem = error.what();
    }
  }
}

// TTLs and dead-lettering move messages into queues that have already been emptied, hence the passes.
void migrate_queues(const Migration& migration, std::vector<MigratedQueue>& queues) {
  int idle_passes = 0;
  for (int pass = 0; pass < most_passes && idle_passes < 2 && !is_stop_requested(); ++pass) {
    if (idle_passes > 0) wait_for_input({stop_descriptor()}, Clock::now() + settling_time);
    idle_passes = make_pass(migration, queues) ? 0 : idle_passes + 1;
  }
  try {
    add_later_queues(migration, queues);
  } catch (const std::runtime_error& error) {
    report(fmt::format("cannot look for queues that were declared meanwhile: {}", error.what()));
  }
  find_held_messages(migration, queues);
  count_queues(migration, queues);
  for (MigratedQueue& queue : queues) {
    if (queue.type == "stream") queue.note = "copied, and still there too";
    if (queue.type == "stream" && queue.problem.empty() && !is_stop_requested()) queue.left = 0;
    if (!queue.problem.empty() || is_stop_requested()) continue;
    if (queue.left > 0 || (idle_passes == 0 && queue.moved > 0))
      queue.problem = "messages are still being published there";
  }
}

}  // namespace leveret::ctl
