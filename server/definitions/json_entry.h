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
#include "server/broker/pattern.h"

namespace leveret {

// One object in a definitions document, or the body of a request. Each reader throws InvalidDefinitions with the
// field's place if it is of the wrong kind, or missing and without a default. Null counts as missing. A flag or a
// number may be given as text, as rabbitmqadmin sends them.
class JsonEntry {
 public:
  JsonEntry(const boost::json::value& value, std::string place);

  [[nodiscard]] const std::string& place() const { return place_; }
  [[nodiscard]] const boost::json::value* find(std::string_view field);

  [[nodiscard]] std::string text(std::string_view field, std::optional<std::string_view> otherwise = {});
  // Text that fits a short string.
  [[nodiscard]] std::string name(std::string_view field, std::optional<std::string_view> otherwise = {});
  [[nodiscard]] bool flag(std::string_view field, bool otherwise);
  [[nodiscard]] std::int64_t integer(std::string_view field, std::int64_t otherwise);
  [[nodiscard]] std::uint64_t count(std::string_view field, std::uint64_t otherwise);
  [[nodiscard]] Pattern pattern(std::string_view field);
  // From an array of strings, or one string with commas.
  [[nodiscard]] std::vector<std::string> words(std::string_view field);
  [[nodiscard]] protocol::Table table(std::string_view field);
  // An object within this one; an empty one if it is missing.
  [[nodiscard]] JsonEntry entry(std::string_view field);
  [[nodiscard]] std::string serialized() const;
  [[nodiscard]] std::vector<JsonEntry> entries(std::string_view field);

  void ignore(std::initializer_list<std::string_view> fields) { read_.insert(fields.begin(), fields.end()); }
  // The fields that nothing has asked for, and that hold something.
  [[nodiscard]] std::vector<std::string> unread() const;

  [[noreturn]] void fail(std::string_view field, std::string_view cause) const;

 private:
  void write(protocol::FieldWriter& out, const boost::json::value& value, const std::string& field) const;
  void write_fields(protocol::FieldWriter& out, const boost::json::object& object, const std::string& field) const;

  const boost::json::object* object_;
  std::string place_;
  std::set<std::string, std::less<>> read_;
};

}  // namespace leveret
