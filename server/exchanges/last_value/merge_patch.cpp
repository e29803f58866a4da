#include "server/exchanges/last_value/merge_patch.h"

#include <array>
#include <boost/json/monotonic_resource.hpp>
#include <boost/json/parse.hpp>
#include <boost/unordered/unordered_flat_map.hpp>
#include <forward_list>
#include <vector>
#include "server/broker/name_map.h"

namespace leveret::last_value {
namespace {

constexpr std::string_view json_space = " \t\r\n";

protocol::MaybeError check_size(std::string_view what, std::string_view text) {
  if (text.size() <= most_json_bytes) return std::nullopt;
  return refuse(protocol::ReplyCode::precondition_failed, "cannot merge: the {} is larger than the limit of {} bytes",
                what, most_json_bytes);
}

protocol::MaybeError check_json(std::string_view what, std::string_view text) {
  if (auto error = check_size(what, text)) return error;
  std::array<unsigned char, 4096> scratch;
  boost::json::monotonic_resource memory(scratch.data(), scratch.size());
  boost::json::parse_options options;
  options.max_depth = most_json_depth;
  boost::system::error_code error;
  boost::json::parse(text, error, &memory, options);
  if (!error) return std::nullopt;
  return refuse(protocol::ReplyCode::precondition_failed, "cannot merge: the {} is {}", what,
                error == boost::json::error::too_deep
                    ? fmt::format("nested deeper than the limit of {}", most_json_depth)
                    : "not JSON: " + error.message());
}

// All that follows requires JSON that has passed that check.

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(json_space), text.size()));
  return text.substr(0, text.find_last_not_of(json_space) + 1);
}

// Cuts objects into their names and values. It remembers where the long objects that it passes over end, or merging
// would go through a deeply nested one again at each level.
class Scanner {
 public:
  // Takes a member's name or value, and the sign that ends it, off the front of `rest`.
  std::string_view take_part(std::string_view& rest) {
    const char* end = rest.data();
    while (*end != ':' && *end != ',' && *end != '}') end = skip(end);
    const std::string_view part = trimmed({rest.data(), end});
    rest = {end + 1, rest.end()};
    return part;
  }

 private:
  // Gives the end of the string, object or array that starts there; or else the next character.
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

// An object's members, each with its text in the document and in the patch.
class Members {
 public:
  struct Member {
    std::string_view quoted_name;
    std::string_view value;
    std::string_view patch;
  };

  // Of two with one name the last counts, as it does for most parsers.
  void read(Scanner& scanner, std::string_view object, std::string_view Member::* side) {
    if (!object.starts_with('{')) return;
    for (std::string_view rest = object.substr(1); !rest.empty();) {
      const std::string_view quoted = scanner.take_part(rest);
      if (quoted.empty()) return;
      std::string_view name = quoted.substr(1, quoted.size() - 2);
      if (name.find('\\') != std::string_view::npos)
        name = unescaped_.emplace_front(boost::json::parse(quoted).get_string());
      const auto [known, is_new] = positions_.try_emplace(name, members_.size());
      if (is_new) members_.push_back({quoted});
      members_[known->second].*side = scanner.take_part(rest);
    }
  }

  [[nodiscard]] const std::vector<Member>& all() const { return members_; }

 private:
  std::vector<Member> members_;
  boost::unordered_flat_map<std::string_view, std::size_t, NameHash> positions_;
  std::forward_list<std::string> unescaped_;
};

void write_merged(Scanner& scanner, std::string_view value, std::string_view patch, std::string& out) {
  if (!patch.starts_with('{')) {
    out += patch.empty() ? value : patch;
    return;
  }
  Members members;
  members.read(scanner, value, &Members::Member::value);
  members.read(scanner, patch, &Members::Member::patch);
  out += '{';
  const std::size_t start = out.size();
  for (const Members::Member& member : members.all()) {
    if (member.patch == "null") continue;
    out.append(out.size() > start ? "," : "").append(member.quoted_name) += ':';
    write_merged(scanner, member.value, member.patch, out);
  }
  out += '}';
}

}  // namespace

protocol::MaybeError merge_patch(std::string_view document, std::string_view patch, std::string& merged) {
  if (auto error = check_json("patch", patch)) return error;
  patch = trimmed(patch);
  if (!patch.starts_with('{')) document = {};
  if (auto error = document.empty() ? std::nullopt : check_json("current value", document)) return error;
  merged.clear();
  Scanner scanner;
  write_merged(scanner, trimmed(document), patch, merged);
  return check_size("result", merged);
}

}  // namespace leveret::last_value
