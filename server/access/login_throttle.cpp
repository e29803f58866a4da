#include "server/access/login_throttle.h"

#include <algorithm>

#include "server/base/name_map.h"

namespace leveret {

std::optional<TimePoint> LoginThrottle::take_turn(std::string_view address, std::string_view user, TimePoint now) {
  const auto found = records_.find(address);
  if (found == records_.end()) return now;
  Record& record = found->second;
  const std::size_t name = NameHash()(user);
  const bool is_suspect = record.names.size() == most_names ? std::ranges::count(record.proven_names, name) == 0
                                                            : std::ranges::count(record.names, name) > 0;
  if (!is_suspect || record.failures < free_failures || now - record.last_failure >= memory) return now;

  const std::uint32_t doublings = std::min(record.failures - free_failures, 10U);
  const Milliseconds interval = std::min<Milliseconds>(first_interval * (1U << doublings), longest_interval);
  const TimePoint turn = std::max(std::max(record.last_turn, record.last_failure) + interval, now);
  if (turn > now) ++slowed_;
  if (turn - now > longest_delay) return std::nullopt;
  return record.last_turn = turn;
}

void LoginThrottle::note_failure(std::string_view address, std::string_view user, TimePoint now) {
  ++failures_;
  if (records_.size() == most_addresses && !records_.contains(address)) make_room(now);
  Record& record = records_[std::string(address)];
  if (now - record.last_failure >= memory) record = {};
  ++record.failures;
  record.last_failure = now;
  const std::size_t name = NameHash()(user);
  std::erase(record.proven_names, name);
  if (record.names.size() < most_names && std::ranges::count(record.names, name) == 0) record.names.push_back(name);
}

// Only that name is forgiven, or one good account would let its owner guess at all the others.
void LoginThrottle::note_success(std::string_view address, std::string_view user) {
  const auto found = records_.find(address);
  if (found == records_.end()) return;
  Record& record = found->second;
  const std::size_t name = NameHash()(user);
  std::erase(record.names, name);
  std::erase(record.proven_names, name);
  if (record.proven_names.size() == most_names) record.proven_names.erase(record.proven_names.begin());
  record.proven_names.push_back(name);
  if (record.names.empty()) records_.erase(found);
}

// Half of the records go at once, the idlest first, so that this is seldom needed.
void LoginThrottle::make_room(TimePoint now) {
  std::vector<TimePoint> times;
  times.reserve(records_.size());
  for (const auto& [address, record] : records_) times.push_back(record.last_failure);
  const auto middle = times.begin() + std::ssize(times) / 2;
  std::ranges::nth_element(times, middle);
  const TimePoint cutoff = std::max(*middle, now - memory);
  std::erase_if(records_, [&](const auto& entry) { return entry.second.last_failure <= cutoff; });
}

}  // namespace leveret
