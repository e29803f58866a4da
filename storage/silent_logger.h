#pragma once

#include <rocksdb/env.h>

namespace leveret::storage {

// RocksDB's own log would be a second, growing file that operators do not read; its failures reach us as statuses.
class SilentLogger final : public rocksdb::Logger {
 public:
  using Logger::Logv;
  void Logv(const char*, va_list) override {}
};

}  // namespace leveret::storage
