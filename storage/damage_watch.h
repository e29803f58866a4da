#pragma once

#include <functional>
#include <mutex>
#include <rocksdb/listener.h>
#include <set>
#include <string>

#include "storage/rocks_status.h"

namespace leveret::storage {

// Reports, once each, the damage that compactions meet. Such a compaction has changed nothing, so writes may go on,
// which lets the operator purge what is damaged.
class DamageWatch final : public rocksdb::EventListener {
 public:
  DamageWatch(std::string folder, std::function<void(const std::string&)> report)
      : folder_(std::move(folder)), report_(std::move(report)) {}

  void OnBackgroundError(rocksdb::BackgroundErrorReason reason, rocksdb::Status* error) override {
    if (reason != rocksdb::BackgroundErrorReason::kCompaction || !error->IsCorruption()) return;
    const std::scoped_lock lock(mutex_);
    const auto [cause, is_new] = reported_.insert(describe_failure(*error, folder_));
    if (is_new && report_) report_(*cause);
    *error = rocksdb::Status::OK();
  }

 private:
  std::string folder_;
  std::function<void(const std::string&)> report_;
  std::mutex mutex_;
  std::set<std::string> reported_;
};

}  // namespace leveret::storage
