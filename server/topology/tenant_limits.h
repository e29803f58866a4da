#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>

#include "protocol/field_writer.h"

namespace leveret {

// The limits of a virtual host or a user, by name, as they were set. A negative value stands for no limit.
class TenantLimits {
 public:
  static constexpr std::uint64_t unlimited = std::numeric_limits<std::uint64_t>::max();

  static constexpr std::string_view connections = "max-connections";
  static constexpr std::string_view channels = "max-channels";
  static constexpr std::string_view queues = "max-queues";
  static constexpr std::string_view stored_bytes = "max-stored-bytes";
  static constexpr std::string_view cached_keys = "max-cached-keys";
  static constexpr std::array of_host{connections, queues, stored_bytes, cached_keys};
  static constexpr std::array of_user{connections, channels};

  TenantLimits() = default;
  explicit TenantLimits(protocol::TableView table) : table_(protocol::Table::sorted(table)) {}

  [[nodiscard]] protocol::TableView view() const { return table_.view(); }
  [[nodiscard]] bool empty() const { return view().empty(); }
  [[nodiscard]] std::uint64_t operator[](std::string_view name) const {
    const std::int64_t limit = view()[name].as_integer().value_or(-1);
    return limit >= 0 ? static_cast<std::uint64_t>(limit) : unlimited;
  }

  // Returns a copy in which `name` has this value, or is absent.
  [[nodiscard]] TenantLimits with(std::string_view name, std::optional<std::int64_t> value) const {
    const auto table = protocol::Table::build([&](protocol::FieldWriter& out) {
      for (const protocol::Field& field : view()) {
        if (field.name != name) out.copy(field);
      }
      if (value) out.name(name).integer(*value);
    });
    return TenantLimits(table.view());
  }

  bool operator==(const TenantLimits&) const = default;

 private:
  protocol::Table table_;
};

}  // namespace leveret
