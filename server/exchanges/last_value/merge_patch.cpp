#include "server/exchanges/last_value/merge_patch.h"

#include <boost/json/basic_parser_impl.hpp>
#include <boost/json/parse.hpp>
#include <boost/unordered/unordered_flat_map.hpp>
#include <forward_list>
#include <vector>

#include "server/base/name_map.h"

namespace leveret::last_value {
namespace {

protocol::MaybeError check_size(std::string_view what, std::string_view text) {
  if (text.size() <= most_json_bytes) return std::nullopt;
  return refuse(protocol::ReplyCode::precondition_failed, "cannot merge: the {} is larger than the limit of {} bytes",
                what, most_json_bytes);
}

// A handler for Boost.JSON's parser that keeps nothing, since building the document costs more than merging it.
struct Discarder {
  static constexpr std::size_t max_object_size = most_json_bytes;
  static constexpr std::size_t max_array_size = most_json_bytes;
  static constexpr std::size_t max_key_size = most_json_bytes;
  static constexpr std::size_t max_string_size = most_json_bytes;

  using Text = boost::json::string_view;
  using Error = boost::system::error_code;
  static bool on_document_begin(Error&) { return true; }
  static bool on_document_end(Error&) { return true; }
  static bool on_object_begin(Error&) { return true; }
  static bool on_object_end(std::size_t, Error&) { return true; }
  static bool on_array_begin(Error&) { return true; }
  static bool on_array_end(std::size_t, Error&) { return true; }
  static bool on_key_part(Text, std::size_t, Error&) { return true; }
  static bool on_key(Text, std::size_t, Error&) { return true; }
  static bool on_string_part(Text, std::size_t, Error&) { return true; }
  static bool on_string(Text, std::size_t, Error&) { return true; }
  static bool on_number_part(Text, Error&) { return true; }
  static bool on_int64(std::int64_t, Text, Error&) { return true; }
  static bool on_uint64(std::uint64_t, Text, Error&) { return true; }
  static bool on_double(double, Text, Error&) { return true; }
  static bool on_bool(bool, Error&) { return true; }
  static bool on_null(Error&) { return true; }
  static bool on_comment_part(Text, Error&) { return true; }
  static bool on_comment(Text, Error&) { return true; }
};

protocol::MaybeError check_json(std::string_view what, std::string_view text) {
  if (auto error = check_size(what, text)) return error;
  boost::json::parse_options options;
  options.max_depth = most_json_depth;
  boost::system::error_code error;
  const std::size_t read =
      boost::json::basic_parser<Discarder>(options).write_some(false, text.data(), text.size(), error);
  if (!error && read < text.size()) error = boost::json::error::extra_data;
  if (!error) return std::nullopt;
  return refuse(protocol::ReplyCode::precondition_failed, "cannot merge: the {} is {}", what,
                error == boost::json::error::too_deep
                    ? fmt::format("nested deeper than the limit of {}", most_json_depth)
                    : "not JSON: " + error.message());
}

// The code below requires JSON that has passed check_json().

std::string_view trimmed(std::string_view text) {
  // Outside its strings, JSON has no character below '!' but white space.
  const auto is_space = [](char letter) { return static_cast<unsigned char>(letter) < '!'; };
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

// Splits objects into names and values. It remembers where each long object that it skips ends, so that a merge does
// not scan a deeply nested object again at every level.
class Scanner {
 public:
  // Calls `visit` with each member's quoted name and its value. Does nothing if the text is not an object.
  void for_each_member(std::string_view object, const auto& visit) {
    if (!object.starts_with('{')) return;
    for (std::string_view rest = object.substr(1); !rest.empty();) {
      const std::string_view quoted_name = take_part(rest);
      if (quoted_name.empty()) return;
      visit(quoted_name, take_part(rest));
    }
  }

 private:
  // Takes a member's name or value, and the delimiter after it, off the front of `rest`.
  std::string_view take_part(std::string_view& rest) {
    const char* end = rest.data();
    while (*end != ':' && *end != ',' && *end != '}') end = skip(end);
    const std::string_view part = trimmed({rest.data(), end});
    rest = {end + 1, rest.end()};
    return part;
  }

  // Returns the end of the string, object or array at `start`, or else the next character.
  const char* skip(const char* start) {
    const char* next = start + 1;
    if (*start == '"') {
      while (*next != '"') next += *next == '\\' ? 2 : 1;
      return next + 1;
    }
    return *start == '{' || *start == '[' ? skip_container(start) : next;
  }

  const char* skip_container(const char* start) {
    constexpr std::ptrdiff_t long_bytes = 256;
    if (const auto known = ends_.find(start); known != ends_.end()) return known->second;
    const char* next = start + 1;
    while (*next != '}' && *next != ']') next = skip(next);
    if (++next - start >= long_bytes) ends_.emplace(start, next);
    return next;
  }

  boost::unordered_flat_map<const char*, const char*> ends_;
};

// A patch's changes to one object. Only the changes are indexed, so a small patch to a large document is cheap.
class Changes {
 public:
  struct Change {
    std::string_view quoted_name;
    std::string_view patch;
    std::string_view value{};  // The member's current value in the document.
    bool is_written = false;
  };

  // If two members have the same name, the last counts, as it does for most parsers.
  Changes(Scanner& scanner, std::string_view patch) {
    scanner.for_each_member(patch, [this](std::string_view quoted_name, std::string_view value) {
      const auto [known, is_new] = positions_.try_emplace(unquoted(quoted_name), changes_.size());
      if (is_new) changes_.push_back({quoted_name});
      changes_[known->second].patch = value;
    });
  }

  [[nodiscard]] std::vector<Change>& all() { return changes_; }
  [[nodiscard]] Change* find(std::string_view quoted_name) {
    const auto found = positions_.find(unquoted(quoted_name));
    return found != positions_.end() ? &changes_[found->second] : nullptr;
  }

 private:
  std::string_view unquoted(std::string_view quoted) {
    if (quoted.find('\\') == std::string_view::npos) return quoted.substr(1, quoted.size() - 2);
    return unescaped_.emplace_front(boost::json::parse(quoted).get_string());
  }

  std::vector<Change> changes_;
  boost::unordered_flat_map<std::string_view, std::size_t, NameHash> positions_;
  std::forward_list<std::string> unescaped_;
};

void write_merged(Scanner& scanner, std::string_view value, std::string_view patch, std::string& out) {
  if (!patch.starts_with('{')) {
    out += patch;
    return;
  }
  Changes changes(scanner, patch);
  // The document's members, in runs that the patch leaves alone, each with the change that ends it.
  std::vector<std::pair<std::string, Changes::Change*>> runs(1);
  scanner.for_each_member(value, [&](std::string_view quoted_name, std::string_view member) {
    auto& [untouched, change] = runs.back();
    change = changes.find(quoted_name);
    if (change != nullptr) {
      if (change->value.empty()) change->quoted_name = quoted_name;
      change->value = member;
      runs.emplace_back();
    } else {
      untouched.append(untouched.empty() ? "" : ",").append(quoted_name).append(1, ':').append(member);
    }
  });

  out += '{';
  const auto next_member = [&out, start = out.size()]() -> std::string& {
    return out.size() > start ? out += ',' : out;
  };
  const auto write_change = [&](Changes::Change& change) {
    if (std::exchange(change.is_written, true) || change.patch == "null") return;
    next_member().append(change.quoted_name) += ':';
    write_merged(scanner, change.value, change.patch, out);
  };
  for (const auto& [untouched, change] : runs) {
    if (!untouched.empty()) next_member() += untouched;
    if (change != nullptr) write_change(*change);
  }
  for (Changes::Change& change : changes.all()) write_change(change);
  out += '}';
}

}  // namespace

protocol::MaybeError merge_patch(std::string_view document, std::string_view patch, std::string& merged) {
  if (auto error = check_json("patch", patch)) return error;
  patch = trimmed(patch);
  if (!patch.starts_with('{')) document = {};
  if (auto error = document.empty() ? std::nullopt : check_json("current value", document)) return error;
  merged.clear();
  merged.reserve(document.size() + patch.size());
  Scanner scanner;
  write_merged(scanner, trimmed(document), patch, merged);
  return check_size("result", merged);
}

}  // namespace leveret::last_value
