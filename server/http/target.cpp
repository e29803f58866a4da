#include "server/http/target.h"

#include <boost/algorithm/string.hpp>
#include <boost/url.hpp>

#include "common/numbers.h"
#include "protocol/wire.h"
#include "server/http/failure.h"

namespace leveret::http {
namespace {

std::vector<std::string> pieces_of(std::string_view text, char separator) {
  std::vector<std::string> pieces;
  return boost::split(pieces, text, [separator](char letter) { return letter == separator; });
}

// Pieces are decoded one by one, since a parser of whole URLs refuses what people type into a query, such as "^a|b$".
std::string percent_decoded(const std::string& piece, bool plus_is_space) {
  const auto encoded = boost::urls::make_pct_string_view(piece);
  if (!encoded) throw bad_request("'{}' has a '%' that is not followed by two hexadecimal digits", piece);
  boost::urls::encoding_opts options;
  options.space_as_plus = plus_is_space;
  return encoded->decode(options);
}

}  // namespace

Target::Target(std::string_view text) {
  const std::size_t mark = std::min(text.find('?'), text.size());
  for (const std::string& segment : pieces_of(text.substr(0, mark), '/'))
    segments_.push_back(percent_decoded(segment, false));
  for (const std::string& pair : pieces_of(text.substr(std::min(mark + 1, text.size())), '&')) {
    const std::size_t sign = pair.find('=');
    if (sign != std::string::npos) query_[pair.substr(0, sign)] = percent_decoded(pair.substr(sign + 1), true);
    if (sign == std::string::npos) bare_names_.push_back(pair);
  }
}

bool Target::matches(std::string_view pattern) {
  if (static_cast<std::size_t>(std::ranges::count(pattern, '/')) + 1 != segments_.size()) return false;
  Named parts;
  for (const std::string& segment : segments_) {
    const std::string_view wanted = pattern.substr(0, pattern.find('/'));
    pattern.remove_prefix(std::min(wanted.size() + 1, pattern.size()));
    // Clients name the default exchange as in /api/exchanges/%2F//publish.
    const bool may_be_empty = wanted == "{key}" || (wanted == "{exchange}" && !pattern.empty());
    if (wanted.starts_with('{') ? segment.empty() && !may_be_empty : segment != wanted) return false;
    if (wanted.starts_with('{')) parts.emplace(wanted.substr(1, wanted.size() - 2), segment);
  }
  for (const auto& [part, value] : parts) {
    const bool is_name = part != "properties" && part != "connection";
    if (is_name && value.size() > protocol::max_short_string)
      throw bad_request("the {} is longer than the limit of 255 bytes", part);
  }
  parts_ = std::move(parts);
  return true;
}

bool Target::drop_trailing_slash() {
  if (segments_.size() < 3 || !segments_.back().empty()) return false;
  segments_.pop_back();
  return true;
}

std::optional<std::string> Target::query(std::string_view name) const {
  const auto value = query_.find(name);
  return value != query_.end() ? std::optional(value->second) : std::nullopt;
}

bool Target::strict_flag(std::string_view name) const {
  const std::string value = query(name).value_or("false");
  if ((value != "true" && value != "false") || std::ranges::count(bare_names_, name) > 0)
    throw bad_request("{}: expected true or false", name);
  return value == "true";
}

std::uint64_t Target::number(std::string_view name, std::uint64_t otherwise) const {
  const auto text = query(name);
  if (!text) return otherwise;
  const auto value = parse_number<std::uint64_t>(*text);
  if (!value) throw bad_request("{}: '{}' is not a whole number", name, *text);
  return *value;
}

std::string form_encoded(std::string_view text) {
  boost::urls::encoding_opts options;
  options.space_as_plus = true;
  return boost::urls::encode(text, boost::urls::unreserved_chars - '~', options);
}

}  // namespace leveret::http
