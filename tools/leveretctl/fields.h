#pragma once

#include <amqp.h>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "tools/leveretctl/output.h"

namespace leveret::ctl {

// AMQP's tables and properties are held as JSON here. These convert for rabbitmq-c.

[[nodiscard]] inline std::string_view view_of(amqp_bytes_t bytes) {
  return {static_cast<const char*>(bytes.bytes), bytes.len};
}
[[nodiscard]] inline amqp_bytes_t bytes_of(std::string_view text) {
  return {text.size(), const_cast<char*>(text.data())};
}
// Throws past 255 bytes, where rabbitmq-c would send a broken frame.
[[nodiscard]] amqp_bytes_t short_string(std::string_view text);

[[nodiscard]] json::object to_json(const amqp_table_t& table);
[[nodiscard]] json::object to_json(const amqp_basic_properties_t& properties);

// Converts JSON for rabbitmq-c. Each result points into the encoder and into the JSON.
class FieldEncoder {
 public:
  // The member named `timestamp` is in seconds since 1970, and gets AMQP's type for a time.
  [[nodiscard]] amqp_table_t table(const json::object& object, std::optional<std::string_view> timestamp = {});
  [[nodiscard]] amqp_basic_properties_t properties(const json::object& object);

 private:
  [[nodiscard]] amqp_field_value_t field(const json::value& value);

  std::deque<std::vector<amqp_table_entry_t>> tables_;
  std::deque<std::vector<amqp_field_value_t>> arrays_;
};

// Properties as they are on the wire, in the form from which rabbitmq-c writes the same bytes again.
class DecodedProperties {
 public:
  // The result points into `bytes`. Throws std::runtime_error if they are malformed.
  explicit DecodedProperties(std::string_view bytes);
  DecodedProperties(const DecodedProperties&) = delete;
  DecodedProperties& operator=(const DecodedProperties&) = delete;
  ~DecodedProperties() { empty_amqp_pool(&pool_); }

  [[nodiscard]] const amqp_basic_properties_t& get() const { return *static_cast<amqp_basic_properties_t*>(decoded_); }

 private:
  amqp_pool_t pool_{};
  void* decoded_ = nullptr;
};

// Returns properties as they are on the wire.
[[nodiscard]] std::string encode_properties(const json::object& object);

// Reads NAME=VALUE pairs. A value that is JSON, such as 5000 or "5000", has that type, and any other is text.
[[nodiscard]] json::object parse_assignments(const std::vector<std::string>& assignments);

}  // namespace leveret::ctl
