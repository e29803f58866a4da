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
  // Called on the storage thread after each attempt, with the cause if it failed.
  using Report = std::function<void(std::optional<std::string> failure)>;

  CommitWriter(Database& database, Report report);

  // Requires that the previous commit has been reported. `commit` must stay unchanged until this one is.
  void submit(const Commit& commit);

 private:
  void run(const std::stop_token& stop);

  Database& database_;
  Report report_;
  std::mutex mutex_;
  std::condition_variable_any submitted_;
  const Commit* next_ = nullptr;
  std::jthread thread_;
};

}  // namespace leveret::storage
