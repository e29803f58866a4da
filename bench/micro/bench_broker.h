#pragma once

#include <fmt/core.h>
#include <string>

#include "common/temporary_folder.h"
#include "server/broker/broker.h"
#include "server/exchanges/built_in.h"
#include "storage/rocks_database.h"

namespace leveret {

// The broker's core on RocksDB in a temporary folder, committing on the caller's thread.
class BenchBroker {
 public:
  [[nodiscard]] VirtualHost& host() { return host_; }

  void commit() {
    const storage::Commit* commit = store_.can_cut() ? store_.cut() : nullptr;
    if (commit == nullptr) return;
    database_->write(*commit);
    store_.committed();
  }

  [[nodiscard]] static std::string key(std::int64_t index) { return fmt::format("eq.{}.bid", index); }
  [[nodiscard]] static MessagePtr message(std::string_view key, std::size_t bytes, protocol::TableView headers = {}) {
    protocol::Properties properties;
    properties.set(protocol::Property::delivery_mode, "\2");
    if (!headers.empty()) properties.set(protocol::Property::headers, headers.bytes());
    protocol::Buffer encoded;
    properties.write(encoded);
    return Message::create({"x", key, encoded.view(), {}}, {.persistent = true}, std::string(bytes, 'x'));
  }

 private:
  TemporaryFolder folder_;
  storage::DataDirectory directory_{folder_.path()};
  std::unique_ptr<storage::Database> database_ = storage::open_rocks_database(directory_);
  storage::Store store_{*database_};
  Broker broker_{store_, built_in_exchange_types(), {}, {}};
  VirtualHost& host_ = broker_.put_host({.name = "/"});
};

}  // namespace leveret
