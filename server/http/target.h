#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace leveret::http {

// A request's path and query, decoded. Each reader throws a Failure that names what is malformed.
class Target {
 public:
  Target() = default;
  explicit Target(std::string_view text);

  // In a pattern, "{name}" stands for any segment that is not empty, and "{key}" for any segment, even an empty one.
  [[nodiscard]] bool matches(std::string_view pattern);
  // Returns false if the path has no trailing slash.
  bool drop_trailing_slash();
  // `part` is the name of a placeholder in the pattern last matched.
  [[nodiscard]] bool has(std::string_view part) const { return parts_.contains(part); }
  [[nodiscard]] const std::string& operator[](std::string_view part) const { return parts_.find(part)->second; }

  [[nodiscard]] std::optional<std::string> query(std::string_view name) const;
  [[nodiscard]] bool flag(std::string_view name) const { return query(name) == "true"; }
  // Reads a flag whose misspelling would do harm. Throws unless it is absent, "true" or "false".
  [[nodiscard]] bool strict_flag(std::string_view name) const;
  [[nodiscard]] std::uint64_t number(std::string_view name, std::uint64_t otherwise) const;

 private:
  using Named = std::map<std::string, std::string, std::less<>>;

  std::vector<std::string> segments_;
  Named parts_;
  Named query_;
  std::vector<std::string> bare_names_;
};

// Encodes `text` as a value in a query, and escapes '~' too.
[[nodiscard]] std::string form_encoded(std::string_view text);

}  // namespace leveret::http
