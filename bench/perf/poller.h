#pragma once

#include <functional>
#include <sys/epoll.h>
#include <vector>

#include "bench/perf/client.h"

namespace leveret::perf {

// Serves the sockets of all a run's clients from one thread.
class Poller {
 public:
  Poller();
  Poller(const Poller&) = delete;
  Poller& operator=(const Poller&) = delete;
  ~Poller();

  // The client must outlast every later call of exchange_bytes().
  void add(Client& client);
  // Reads and writes what it can, waiting up to 100 ms if `may_wait`. Returns how many clients were read.
  std::size_t exchange_bytes(bool may_wait);
  // Throws Silence if nothing is read for longer than `patience`.
  void exchange_until(const std::function<bool()>& is_done, std::chrono::seconds patience);

 private:
  struct Entry {
    Client* client;
    Transport* transport;
    bool awaits_room = false;
  };

  void watch(int operation, std::size_t index);

  int descriptor_;
  std::vector<Entry> entries_;
  std::vector<epoll_event> events_;
};

}  // namespace leveret::perf
