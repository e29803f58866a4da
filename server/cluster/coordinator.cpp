#include "server/cluster/coordinator.h"

#include <stdexcept>

#include "server/cluster/settings.h"
#include "server/cluster/transactions.h"

namespace leveret::cluster {
namespace {

constexpr Milliseconds pause_after_failure = 2 * tick_interval;

}  // namespace

void Coordinator::submit(Etcd::Transaction transaction, Callback done) {
  waiting_.push_back({std::move(transaction), std::move(done)});
  run_next();
}

void Coordinator::refresh() {
  needs_refresh_ = true;
  run_next();
}

// A watch can be lost without a sign, so etcd is also polled.
void Coordinator::tick() {
  if (!is_running_) idle_for_ += tick_interval;
  needs_refresh_ |= idle_for_ >= poll_interval_ || !failure_.empty();
  run_next();
}

void Coordinator::run_next() {
  if (is_running_ || (waiting_.empty() && !needs_refresh_)) return;
  if (!failure_.empty() && idle_for_ < pause_after_failure) return;
  Call call;
  if (!waiting_.empty()) {
    call = std::move(waiting_.front());
    waiting_.pop_front();
  }
  is_running_ = true;
  needs_refresh_ = false;
  idle_for_ = {};
  etcd_.execute(call.transaction, [this, done = std::move(call.done)](const Etcd::Answer<Etcd::Outcome>& answer) {
    const Result result = take(answer);
    on_answer_();
    if (done) done(result);
    is_running_ = false;
    run_next();
  });
}

Coordinator::Result Coordinator::take(const Etcd::Answer<Etcd::Outcome>& answer) {
  failure_ = answer.failure;
  if (!answer.value) return Result::unknown;
  try {
    view_ = read_view(*answer.value);
  } catch (const std::runtime_error& error) {
    failure_ = error.what();
    return Result::unknown;
  }
  return answer.value->was_applied ? Result::applied : Result::refused;
}

}  // namespace leveret::cluster
