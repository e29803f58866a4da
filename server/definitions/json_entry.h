#pragma once

#include <boost/json/value.hpp>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/field_writer.h"
#include "server/definitions/errors.h"
#include "server/topology/pattern.h"

namespace leveret {

inline constexpr std::size_t most_json_depth = 32;

// One object in a definitions document, or the body of a request. Each reader rejects a field that is of the wrong
// kind, or missing and without a default. Null counts as missing. A flag or a number may be given as text, as
// rabbitmqadmin sends them.
class JsonEntry {
 public:
  // With `errors`, a rejected field is listed there and reads as empty. Without, it throws InvalidDefinitions.
  JsonEntry(const boost::json::value& value, std::string place, DefinitionErrors* errors = nullptr);

  [[nodiscard]] const std::string& place() const { return place_; }
  [[nodiscard]] const boost::json::value* find(std::string_view field);

  [[nodiscard]] std::string text(std::string_view field, std::optional<std::string_view> otherwise = {});
  // Reads text that must fit a short string.
  [[nodiscard]] std::string name(std::string_view field, std::optional<std::string_view> otherwise = {});
  [[nodiscard]] bool flag(std::string_view field, bool otherwise);
  [[nodiscard]] std::int64_t integer(std::string_view field, std::int64_t otherwise);
  [[nodiscard]] std::uint64_t count(std::string_view field, std::uint64_t otherwise);
  [[nodiscard]] Pattern pattern(std::string_view field);
  // Reads an array of strings, or one comma-separated string.
  [[nodiscard]] std::vector<std::string> words(std::string_view field);
  [[nodiscard]] protocol::Table table(std::string_view field);
  // Like table(), but reads 5000.0 as an integer. In a header or a binding it must stay a floating-point number.
  [[nodiscard]] protocol::Table settings(std::string_view field);
  // Returns a nested object, which is empty if the field is missing.
  [[nodiscard]] JsonEntry entry(std::string_view field);
  [[nodiscard]] std::string serialized();
  [[nodiscard]] std::vector<JsonEntry> entries(std::string_view field);

  void ignore(std::initializer_list<std::string_view> fields) { read_.insert(fields.begin(), fields.end()); }
  // Returns the names of the non-empty fields that have been neither read nor ignored.
  [[nodiscard]] std::vector<std::string> unread() const;

  // Only the first cause counts for each field.
  void reject(std::string_view field, std::string_view cause);
  [[nodiscard]] bool has_error() const { return !rejected_.empty(); }
  // Throws InvalidDefinitions with the field's place.
  [[noreturn]] void fail(std::string_view field, std::string_view cause) const;

 private:
  [[nodiscard]] std::string place_of(std::string_view field) const;
  [[nodiscard]] const boost::json::object& object(std::string_view field);
  void write(protocol::FieldWriter& out, const boost::json::value& value, const std::string& field);
  void write_fields(protocol::FieldWriter& out, const boost::json::object& object, const std::string& field);

  const boost::json::object* object_;
  std::string place_;
  DefinitionErrors* errors_;
  std::set<std::string, std::less<>> read_;
  std::set<std::string, std::less<>> rejected_;
};

}  // namespace leveret
