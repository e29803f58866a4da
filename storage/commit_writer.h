#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "storage/database.h"

namespace leveret::storage {

// The storage thread. It writes one commit at a time.
class CommitWriter {
 public:
  struct Outcome {
    std::optional<std::string> failure;
  };

  // `on_finished` is called on the storage thread after each attempt.
  CommitWriter(Database& database, std::function<void()> on_finished);

  // Requires that the previous outcome has been taken. `commit` must not change until its own outcome is
  // taken.
  void submit(const Commit& commit);
  // Returns nullopt until an attempt has finished. It is cheap enough to call often.
  [[nodiscard]] std::optional<Outcome> take_outcome();

 private:
  void run(const std::stop_token& stop);

  Database& database_;
  std::function<void()> on_finished_;
  std::mutex mutex_;
  std::condition_variable_any submitted_;
  const Commit* next_ = nullptr;
  std::optional<Outcome> outcome_;
  std::jthread thread_;
};

}  // namespace leveret::storage
