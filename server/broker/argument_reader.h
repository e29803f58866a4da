#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "protocol/error.h"
#include "protocol/field_table.h"

namespace leveret {

// Reads typed arguments, and remembers the first that is wrong, in RabbitMQ's words. A wrong one reads as absent.
class ArgumentReader {
 public:
  // `subject` is how errors name what the arguments are for. `prefix` goes before every name.
  ArgumentReader(protocol::TableView arguments, std::string_view subject, std::string_view prefix = "x-")
      : arguments_(arguments), subject_(subject), prefix_(prefix) {}

  [[nodiscard]] std::optional<std::int64_t> integer(std::string_view name);
  [[nodiscard]] std::optional<std::int64_t> count(std::string_view name, bool may_be_zero = true);
  [[nodiscard]] std::optional<bool> flag(std::string_view name);
  // Text that fits a short string.
  [[nodiscard]] std::optional<std::string> name(std::string_view name);

  void reject(std::string_view name, std::string_view cause);
  [[nodiscard]] const protocol::MaybeError& error() const { return error_; }

 private:
  [[nodiscard]] std::string full(std::string_view name) const { return std::string(prefix_).append(name); }

  protocol::TableView arguments_;
  std::string_view subject_;
  std::string_view prefix_;
  protocol::MaybeError error_;
};

}  // namespace leveret
