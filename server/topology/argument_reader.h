#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "protocol/error.h"
#include "protocol/field_table.h"

namespace leveret {

// The loose_ functions read Leveret's own arguments and headers. They also accept text, which is all that command-line
// clients can send. loose_integer() accepts a whole double too, which is how JavaScript clients send large integers.
[[nodiscard]] std::optional<std::int64_t> loose_integer(const protocol::FieldValue& value);
[[nodiscard]] std::optional<bool> loose_boolean(const protocol::FieldValue& value);
// Accepts any finite number, including a decimal, which is the only way that some clients can send a fraction.
[[nodiscard]] std::optional<double> loose_real(const protocol::FieldValue& value);

// Reads typed arguments, and keeps the first error, in RabbitMQ's words. An invalid argument reads as absent.
class ArgumentReader {
 public:
  // `subject` is how errors name what the arguments are for. `prefix` goes before every name.
  ArgumentReader(protocol::TableView arguments, std::string_view subject, std::string_view prefix = "x-")
      : arguments_(arguments), subject_(subject), prefix_(prefix) {}

  [[nodiscard]] std::optional<std::int64_t> integer(std::string_view name);
  [[nodiscard]] std::optional<std::int64_t> count(std::string_view name, bool may_be_zero = true);
  [[nodiscard]] std::optional<bool> flag(std::string_view name);
  // Reads text that must fit a short string.
  [[nodiscard]] std::optional<std::string> name(std::string_view name);

  [[nodiscard]] std::optional<std::int64_t> loose_positive(std::string_view name);
  [[nodiscard]] std::optional<std::int64_t> loose_whole(std::string_view name, std::int64_t least,
                                                        std::optional<std::int64_t> most = {});
  [[nodiscard]] bool loose_flag(std::string_view name);
  [[nodiscard]] std::optional<double> loose_between(std::string_view name, double least, double most);
  [[nodiscard]] std::optional<protocol::FieldValue> find(std::string_view name) const {
    return arguments_.find(full(name));
  }
  [[nodiscard]] bool has(std::string_view name) const { return find(name).has_value(); }
  // Returns the position of the argument's text among `choices`, or zero if it is absent or invalid.
  [[nodiscard]] std::size_t choice(std::string_view name, std::initializer_list<std::string_view> choices);
  // Rejects any argument that has the prefix and is not in `names`.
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
