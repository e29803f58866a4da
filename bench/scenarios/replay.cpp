#include <algorithm>
#include <csignal>
#include <deque>
#include <future>
#include <map>

#include "bench/perf/loss.h"
#include "bench/perf/snapshot.h"
#include "bench/perf/stream_reader.h"
#include "bench/perf/traffic.h"
#include "bench/scenarios/scenario.h"

namespace leveret::perf {
namespace {

using namespace protocol;
using namespace std::chrono_literals;

constexpr std::size_t replayed_body_bytes = 64;

double milliseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

// Gives each changed key the number in its new value, or nullopt if it is deleted.
using Changes = std::map<std::string, std::optional<std::uint64_t>, std::less<>>;

// Changes 100 keys, spread evenly, and deletes one in 20 of those.
Changes change_some_keys(const Address& address, std::uint64_t keys) {
  const std::uint64_t count = std::min<std::uint64_t>(100, keys / 2);
  const Table deletion = Table::build([](FieldWriter& out) { out.name("x-lvc-op").text("delete"); });
  Changes changes;
  for (std::uint64_t index = 0; index < count; ++index) {
    const bool deletes = index % 20 == 0;
    const Batch change{.queue = routing_key(index * keys / count),
                       .count = 1,
                       .body_bytes = replayed_body_bytes,
                       .exchange = "x",
                       .first = keys + index,
                       .headers = deletes ? deletion : Table()};
    publish_batch(address, change);
    changes[change.queue] = deletes ? std::nullopt : std::optional(change.first);
  }
  return changes;
}

Figures lvc_resume(OwnBroker& broker, const Scale& scale) {
  Link link(broker.address());
  const Table arguments = Table::build(
      [](FieldWriter& out) { out.name("x-lvc-match").text("topic").name("x-lvc-revisions").boolean(true); });
  link.call<ExchangeDeclareOk>(
      ExchangeDeclare{.exchange = "x", .type = "x-lvc", .durable = true, .arguments = arguments.view()});
  publish_batch(broker.address(),
                {.count = scale.count, .body_bytes = replayed_body_bytes, .exchange = "x", .keys = scale.count});
  const Payload payload(replayed_body_bytes);

  broker.await_idle();
  std::vector<bool> has_come(scale.count);
  const SnapshotEnd full = take_snapshot(broker.address(), "x", "#", {}, [&](const Replayed& value) {
    const std::uint64_t key = payload.check(value.body).sequence;
    if (key >= scale.count || has_come[key]) throw std::runtime_error(fmt::format("{} came twice", value.key));
    has_come[key] = true;
  });
  if (const auto lost = std::ranges::count(has_come, false); lost > 0)
    throw Loss("last values of the snapshot", static_cast<std::uint64_t>(lost), scale.count);

  Changes due = change_some_keys(broker.address(), scale.count);
  const std::size_t changed = due.size();
  broker.await_idle();
  const Table since = Table::build([&](FieldWriter& out) { out.name("x-lvc-since").integer(full.revision); });
  const SnapshotEnd resumed = take_snapshot(broker.address(), "x", "#", since, [&](const Replayed& change) {
    const auto found = due.find(change.key);
    if (found == due.end()) throw std::runtime_error(fmt::format("{} came twice, or has not changed", change.key));
    if (found->second != (change.is_deletion ? std::nullopt : std::optional(payload.check(change.body).sequence)))
      throw std::runtime_error(fmt::format("{} came without its change", change.key));
    due.erase(found);
  });
  if (!due.empty()) throw Loss("changes", due.size(), changed);
  return {{"snapshot_ms", full.seconds * 1000},
          {"resume_ms", resumed.seconds * 1000},
          {"resume_percent", 100 * resumed.seconds / full.seconds}};
}

// A place to seek. With a time, the seek is by that, and must arrive at the offset.
struct Place {
  std::uint64_t offset = 0;
  std::optional<std::chrono::sys_seconds> time;
};

void require_room_for(std::uint64_t messages) {
  constexpr std::uint64_t bytes_each = 3 * replayed_body_bytes;
  const std::filesystem::path folder = std::filesystem::temp_directory_path();
  if (std::filesystem::space(folder).available / bytes_each < messages)
    throw std::runtime_error(fmt::format("{} needs {} MB free", folder.string(), messages * bytes_each / 1'000'000));
}

// A timestamp is in whole seconds, so publishing pauses across a few of them. Returns the places of those pauses.
std::vector<Place> fill_stream(const Address& address, std::uint64_t count) {
  constexpr auto margin = 50ms;
  const std::uint64_t parts = std::clamp<std::uint64_t>(count / 500'000, 2, 11);
  std::vector<Place> pauses;
  for (std::uint64_t part = 0; part < parts; ++part) {
    const std::uint64_t first = part * count / parts;
    if (part > 0) {
      const auto time = std::chrono::ceil<std::chrono::seconds>(std::chrono::system_clock::now() + margin);
      std::this_thread::sleep_until(time + margin);
      pauses.push_back({first, time});
    }
    const std::uint64_t end = (part + 1) * count / parts;
    publish_batch(address, {.queue = "s", .count = end - first, .body_bytes = replayed_body_bytes, .first = first});
  }
  return pauses;
}

void require_own_offset(std::uint64_t offset, const Stamp& stamp) {
  if (stamp.sequence != offset)
    throw std::runtime_error(fmt::format("message {} came at offset {}", stamp.sequence, offset));
}

// Each reader goes on to where the next began, so together they read the whole stream.
void read_in_parts(const Address& address, const Payload& payload, std::uint64_t count) {
  constexpr std::uint64_t parts = 100;
  constexpr std::uint16_t prefetch = 1000;
  std::deque<StreamReader> readers;
  while (readers.size() < parts) readers.emplace_back(address, "s", payload, prefetch, require_own_offset);
  std::vector<std::future<void>> readings;
  readings.reserve(parts);
  for (std::uint64_t part = 0; part < parts; ++part) {
    readings.push_back(std::async(std::launch::async, [&, part] {
      readers[part].start_at(part * count / parts);
      readers[part].read_until((part + 1) * count / parts);
    }));
  }
  for (std::future<void>& reading : readings) reading.get();
}

void add_median_and_most(Figures& figures, const std::string& name, std::vector<double> values) {
  std::ranges::sort(values);
  figures.emplace_back(name + "_p50", values[values.size() / 2]);
  figures.emplace_back(name + "_max", values.back());
}

void measure_seeks(const OwnBroker& broker, const Payload& payload, const std::vector<Place>& places,
                   const std::string& name, Figures& figures) {
  constexpr double block_bytes = 64U << 10U;
  std::vector<double> milliseconds;
  std::vector<double> blocks;
  for (const Place& place : places) {
    StreamReader reader(broker.address(), "s", payload, 1, require_own_offset);
    broker.await_idle();
    const std::uint64_t read_before = broker.bytes_read();
    const Clock::time_point start = Clock::now();
    if (place.time) {
      reader.start_at(*place.time, place.offset);
    } else {
      reader.start_at(place.offset);
    }
    reader.read_until(place.offset + 1);
    milliseconds.push_back(milliseconds_since(start));
    broker.await_idle();
    blocks.push_back(static_cast<double>(broker.bytes_read() - read_before) / block_bytes);
  }
  add_median_and_most(figures, name + "_ms", milliseconds);
  add_median_and_most(figures, name + "_blocks", blocks);
}

Figures long_stream(OwnBroker& broker, const Scale& scale) {
  require_room_for(scale.count);
  {
    Link link(broker.address());
    declare_queue(link, "s", Table::build([](FieldWriter& out) { out.name("x-queue-type").text("stream"); }));
  }
  const std::vector<Place> pauses = fill_stream(broker.address(), scale.count);
  Figures figures{{"peak_mb_filling", broker.peak_resident_mb()}, {"disk_mb", broker.disk_mb()}};

  const Payload payload(replayed_body_bytes);
  broker.reset_peak();
  const Clock::time_point start = Clock::now();
  read_in_parts(broker.address(), payload, scale.count);
  figures.emplace_back("seconds_reading", milliseconds_since(start) / 1000);
  figures.emplace_back("peak_mb_reading", broker.peak_resident_mb());

  // The restart also empties the broker's caches, so that no seek finds its block there.
  broker.restart(SIGKILL);
  figures.emplace_back("start_ms_after_kill", broker.start_milliseconds());
  constexpr std::uint64_t seeks = 20;
  std::vector<Place> offsets(seeks);
  for (std::uint64_t index = 0; index < seeks; ++index)
    offsets[index].offset = (4 * index + 1) * scale.count / (4 * seeks);
  measure_seeks(broker, payload, offsets, "offset_seek", figures);
  measure_seeks(broker, payload, pauses, "time_seek", figures);
  figures.emplace_back("peak_mb_after_restart", broker.peak_resident_mb());
  return figures;
}

}  // namespace

std::vector<Scenario> replay_scenarios() {
  return {
      {"lvc-resume", "Takes a cache's snapshot, changes 100 of its keys, and resumes", lvc_resume, {1'000'000}},
      {"long-stream",
       "Fills a stream with 64 B messages, reads it with 100 readers, kills the broker, and seeks",
       long_stream,
       {50'000'000}},
  };
}

}  // namespace leveret::perf
