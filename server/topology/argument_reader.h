#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "protocol/error.h"
#include "protocol/field_table.h"

namespace leveret {

// For Leveret's own arguments and headers. Each also takes text, which is all that command-line clients can send, and
// the first a whole number sent as a real one, as JavaScript clients send large ones.
[[nodiscard]] std::optional<std::int64_t> loose_integer(const protocol::FieldValue& value);
[[nodiscard]] std::optional<bool> loose_boolean(const protocol::FieldValue& value);
// Any finite number. Some clients can send a fraction only as a decimal.
[[nodiscard]] std::optional<double> loose_real(const protocol::FieldValue& value);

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

  [[nodiscard]] std::optional<std::int64_t> loose_positive(std::string_view name);
  [[nodiscard]] bool loose_flag(std::string_view name);
  [[nodiscard]] std::optional<double> loose_between(std::string_view name, double least, double most);
  [[nodiscard]] bool has(std::string_view name) const { return arguments_.find(full(name)).has_value(); }
  // The position of its text among `choices`; the first if it is absent.
  [[nodiscard]] std::size_t choice(std::string_view name, std::initializer_list<std::string_view> choices);
  // Rejects any argument that has the prefix and is none of these.
  void allow_only(std::initializer_list<std::string_view> names);

  [[nodiscard]] std::string full(std::string_view name) const { return std::string(prefix_).append(name); }
  void reject(std::string_view name, std::string_view cause);
  [[nodiscard]] const protocol::MaybeError& error() const { return error_; }

 private:
  protocol::TableView arguments_;
  std::string_view subject_;
  std::string_view prefix_;
  protocol::MaybeError error_;
};

}  // namespace leveret
