#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "storage/key.h"

namespace leveret::storage {

// Bytes, and whatever keeps them alive.
struct Value {
  std::shared_ptr<const void> owner;
  std::string_view bytes;

  [[nodiscard]] static Value of(std::string bytes) {
    auto owner = std::make_shared<const std::string>(std::move(bytes));
    return {owner, *owner};
  }
};

// Commits are numbered from 1 in each run. Zero stands for "already on disk".
enum class CommitNumber : std::uint64_t {};

// Puts and deletes that reach the disk together or not at all. Applying a commit twice is harmless.
struct Commit {
  struct Change {
    Key key;
    std::optional<Value> value;  // Nullopt means that the key is deleted.
  };

  std::vector<Change> changes;
};

}  // namespace leveret::storage
