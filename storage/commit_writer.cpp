#include "storage/commit_writer.h"

#include <cassert>
#include <utility>

#include "storage/error.h"

namespace leveret::storage {

CommitWriter::CommitWriter(Database& database, Report report)
    : database_(database), report_(std::move(report)), thread_([this](const std::stop_token& stop) { run(stop); }) {}

void CommitWriter::submit(const Commit& commit) {
  {
    const std::scoped_lock lock(mutex_);
    assert(next_ == nullptr);
    next_ = &commit;
  }
  submitted_.notify_one();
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
    report_(std::move(failure));
  }
}

}  // namespace leveret::storage
