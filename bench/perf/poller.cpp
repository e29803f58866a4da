#include "bench/perf/poller.h"

#include <unistd.h>

#include "bench/perf/system_call.h"

namespace leveret::perf {

Poller::Poller() : descriptor_(checked(::epoll_create1(EPOLL_CLOEXEC))) {}

Poller::~Poller() { ::close(descriptor_); }

void Poller::add(Client& client) {
  entries_.push_back({&client, &client.transport()});
  events_.emplace_back();
  watch(EPOLL_CTL_ADD, entries_.size() - 1);
}

std::size_t Poller::exchange_bytes(bool may_wait) {
  constexpr int longest_wait_ms = 100;
  for (std::size_t index = 0; index < entries_.size(); ++index) {
    Entry& entry = entries_[index];
    const bool has_output = entry.transport->unsent_bytes() > 0;
    if (std::exchange(entry.awaits_room, has_output) != has_output) watch(EPOLL_CTL_MOD, index);
  }
  const int count =
      ::epoll_wait(descriptor_, events_.data(), static_cast<int>(events_.size()), may_wait ? longest_wait_ms : 0);
  std::size_t reads = 0;
  for (const epoll_event& event : std::span(events_).first(static_cast<std::size_t>(std::max(count, 0)))) {
    const Entry& entry = entries_[event.data.u64];
    if (event.events != EPOLLOUT) {
      ++reads;
      entry.transport->read();
      entry.client->take_events(Clock::now());
    }
    entry.transport->write();
  }
  return reads;
}

void Poller::exchange_until(const std::function<bool()>& is_done, std::chrono::seconds patience) {
  for (Clock::time_point last_read = Clock::now(); !is_done();) {
    if (exchange_bytes(true) > 0) {
      last_read = Clock::now();
    } else if (Clock::now() - last_read > patience) {
      throw Silence(fmt::format("the broker sent nothing for {} s", patience.count()));
    }
  }
}

void Poller::watch(int operation, std::size_t index) {
  const Entry& entry = entries_[index];
  epoll_event event{.events = entry.awaits_room ? EPOLLIN | EPOLLOUT : std::uint32_t{EPOLLIN}, .data = {.u64 = index}};
  checked(::epoll_ctl(descriptor_, operation, entry.transport->descriptor(), &event));
}

}  // namespace leveret::perf
