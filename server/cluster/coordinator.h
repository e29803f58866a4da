#pragma once

#include <deque>
#include <functional>

#include "server/base/clock.h"
#include "server/cluster/etcd.h"
#include "server/cluster/view.h"

namespace leveret::cluster {

// Runs a node's transactions, and keeps its view of etcd. Only one runs at a time, so a view is never older than the
// one before it.
class Coordinator {
 public:
  enum class Result : std::uint8_t { applied, refused, unknown };
  using Callback = std::function<void(Result)>;

  // `on_answer` is called after each transaction, before the transaction's own callback.
  Coordinator(Etcd& etcd, Milliseconds poll_interval, std::function<void()> on_answer)
      : etcd_(etcd), poll_interval_(poll_interval), on_answer_(std::move(on_answer)) {}

  [[nodiscard]] Etcd& etcd() const { return etcd_; }
  [[nodiscard]] bool has_view() const { return view_.revision != 0; }
  [[nodiscard]] const View& view() const { return view_; }
  // Returns why the last transaction got no answer, or "" if it got one.
  [[nodiscard]] const std::string& failure() const { return failure_; }

  void submit(Etcd::Transaction transaction, Callback done);
  // Reads etcd again soon.
  void refresh();
  void tick();

 private:
  struct Call {
    Etcd::Transaction transaction;
    Callback done;
  };

  void run_next();
  [[nodiscard]] Result take(const Etcd::Answer<Etcd::Outcome>& answer);

  Etcd& etcd_;
  Milliseconds poll_interval_;
  std::function<void()> on_answer_;
  View view_;
  std::string failure_;
  std::deque<Call> waiting_;
  bool is_running_ = false;
  bool needs_refresh_ = true;
  Milliseconds idle_for_{};
};

}  // namespace leveret::cluster
