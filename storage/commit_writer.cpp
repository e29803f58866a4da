#include "storage/commit_writer.h"

#include <cassert>
#include <utility>

#include "storage/error.h"

namespace leveret::storage {

CommitWriter::CommitWriter(Database& database, std::function<void()> on_finished)
    : database_(database),
      on_finished_(std::move(on_finished)),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void CommitWriter::submit(const Commit& commit) {
  {
    const std::scoped_lock lock(mutex_);
    assert(next_ == nullptr);
    next_ = &commit;
  }
  submitted_.notify_one();
}

std::optional<CommitWriter::Outcome> CommitWriter::take_outcome() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(outcome_, std::nullopt);
}

void CommitWriter::run(const std::stop_token& stop) {
  while (true) {
    std::unique_lock lock(mutex_);
    if (!submitted_.wait(lock, stop, [this] { return next_ != nullptr; })) return;
    const Commit& commit = *std::exchange(next_, nullptr);
    lock.unlock();

    std::optional<std::string> failure;
    try {
      database_.write(commit);
    } catch (const Error& error) {
      failure = error.what();
    }
    lock.lock();
    outcome_ = Outcome{std::move(failure)};
    lock.unlock();
    on_finished_();
  }
}

}  // namespace leveret::storage
