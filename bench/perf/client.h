#pragma once

#include "bench/perf/payload.h"
#include "bench/perf/transport.h"

namespace leveret::perf {

// One connection that a Poller serves.
class Client {
 public:
  Client() = default;
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  virtual ~Client() = default;

  [[nodiscard]] virtual Transport& transport() = 0;
  // Handles all that has been read.
  virtual void take_events(Clock::time_point now) = 0;
  virtual void close() = 0;
};

// A client that is the listener of its own link.
template <typename Listener, typename LinkType>
class ClientOf : public Client {
 public:
  explicit ClientOf(const auto&... arguments) : link_(arguments...) {}

  [[nodiscard]] Transport& transport() final { return link_; }
  [[gnu::flatten]] void take_events(Clock::time_point now) override {
    now_ = now;
    link_.take_events(static_cast<Listener&>(*this));
  }
  void close() final { link_.close(); }

 protected:
  [[nodiscard]] LinkType& link() { return link_; }
  // Returns the time of the read that is being handled.
  [[nodiscard]] Clock::time_point read_time() const { return now_; }

 private:
  LinkType link_;
  Clock::time_point now_;
};

}  // namespace leveret::perf
