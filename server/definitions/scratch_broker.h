#pragma once

#include <chrono>

#include "server/broker/broker.h"
#include "server/exchanges/built_in.h"
#include "storage/error.h"

namespace leveret {

// A blank broker with no disk and no clients, for finding out what a change would do.
class ScratchBroker {
 public:
  explicit ScratchBroker(const Limits& limits)
      : broker_(store_, built_in_exchange_types(), limits,
                std::chrono::floor<TimePoint::duration>(std::chrono::system_clock::now())) {}

  [[nodiscard]] Broker& broker() { return broker_; }

 private:
  class NoDatabase final : public storage::Database {
    void write(const storage::Commit&) override {}
    std::optional<storage::Value> read(const storage::Key&) override { return std::nullopt; }
    void scan(const storage::KeyRange&, const Visitor&) override {}
    void discard(const storage::KeyRange&) override {}
    void copy_to(const std::filesystem::path&) override { throw storage::Error("a scratch broker has no files"); }
    std::unique_ptr<storage::Snapshot> snapshot() override { throw storage::Error("a scratch broker has no records"); }
  };

  NoDatabase database_;
  storage::Store store_{database_};
  Broker broker_;
};

}  // namespace leveret
