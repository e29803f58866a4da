#include "server/http/listing.h"

#include <boost/algorithm/string.hpp>

#include "server/http/json_text.h"

namespace leveret::http {
namespace {

// `path` is names with dots between them.
const json::value* member_at(const json::object& object, std::string_view path) {
  const std::size_t dot = path.find('.');
  const json::value* member = object.if_contains(path.substr(0, dot));
  if (member == nullptr || dot == std::string_view::npos) return member;
  return member->is_object() ? member_at(member->get_object(), path.substr(dot + 1)) : nullptr;
}

json::object columns_of(const Call& call, json::object object) {
  const auto wanted = call.target.query("columns");
  if (!wanted) return object;
  json::object chosen;
  std::vector<std::string> paths;
  for (std::string_view path : boost::split(paths, *wanted, boost::is_any_of(","))) {
    const json::value* value = member_at(object, path);
    if (value == nullptr) continue;
    json::object* parent = &chosen;
    for (std::size_t dot = 0; (dot = path.find('.')) != std::string_view::npos; path.remove_prefix(dot + 1)) {
      parent = &parent->emplace(path.substr(0, dot), json::object()).first->value().get_object();
    }
    (*parent)[path] = *value;
  }
  return chosen;
}

}  // namespace

TextFilter::TextFilter(const Call& call, std::string_view parameter) {
  const std::string text = call.target.query(parameter).value_or("");
  if (text.empty()) return;
  if (!call.target.flag("use_regex")) {
    if (!pattern_.emplace(Pattern::containing(text)).error().empty())
      throw bad_request("{}: {}", parameter, pattern_->error());
  } else if (!pattern_.emplace("(?i)" + text).error().empty()) {
    throw bad_request("{}: not a regular expression: {}", parameter, Pattern(text).error());
  }
}

bool TextFilter::passes(std::string_view text) const try {
  return !pattern_ || pattern_->search(text);
} catch (const std::runtime_error& cause) {
  throw bad_request("the regular expression is too costly: {}", cause.what());
}

bool query_allows(const Call& call, std::string_view parameter, std::optional<std::string_view> value) {
  const std::optional<std::string> wanted = call.target.query(parameter);
  return !wanted || wanted == value;
}

Listing::Listing(Call& call)
    : call_(call),
      filter_(call, "name"),
      sort_(call.target.query("sort")),
      only_reverses_(!sort_ && call.target.flag("sort_reverse")),
      page_(call.target.number("page", 0)),
      page_size_(call.target.number("page_size", 100)),
      sorted_(Order{call.target.flag("sort_reverse")}) {
  if (call.target.query("page") && (page_ == 0 || page_ >> 32U != 0 || page_size_ == 0 || page_size_ > largest_page)) {
    throw Failure(Status::bad_request, "invalid_pagination_parameters",
                  fmt::format("Invalid pagination parameters: page number {}, page size {}; the largest is {}", page_,
                              page_size_, largest_page));
  }
  if (only_reverses_) sort_ = "name";
  call.write(page_ > 0 ? R"({"items":[)" : "[");
}

// A list that is only reversed turns its ties round too, since its items may have no name.
Listing::SortKey Listing::sort_key(const json::value* value) const {
  const std::uint64_t tie = only_reverses_ ? filtered_ : 0;
  if (value == nullptr) return {0, "", tie};
  if (value->is_number()) return {value->to_number<double>(), "", tie};
  return {0, value->is_string() ? std::string(value->get_string()) : to_text(*value), tie};
}

bool Listing::is_after_page(const SortKey& key) const {
  return sorted_.size() == page_end() && !sorted_.key_comp()(key, sorted_.rbegin()->first);
}

void Listing::add(std::string_view name, const std::function<json::object()>& render, const FieldReader& read_field) {
  ++total_;
  if (!filter_.passes(name)) return;
  if (const std::uint64_t position = filtered_++; !sort_) {
    if (is_on_page(position)) write(call_.text_of(columns_of(call_, render())));
    return;
  }
  const json::value field = read_field ? read_field(*sort_) : json::value();
  if (!field.is_null() && is_after_page(sort_key(&field))) return;
  json::object item = render();
  SortKey key = sort_key(member_at(item, *sort_));
  if (is_after_page(key)) return;
  sorted_.emplace(std::move(key), call_.text_of(columns_of(call_, std::move(item))));
  if (page_ > 0 && sorted_.size() > page_end()) sorted_.erase(std::prev(sorted_.end()));
}

Task Listing::finish() {
  for (std::uint64_t position = 0; !sorted_.empty(); ++position) {
    const auto next = sorted_.extract(sorted_.begin());
    if (is_on_page(position)) write(next.mapped());
    if (call_.is_turn_over()) co_await call_.pause();
  }
  call_.write("]");
  if (page_ == 0) co_return;
  filtered_ += after_page_;
  if (written_ == 0 && page_ > 1) {
    throw Failure(Status::bad_request, "page_out_of_range",
                  fmt::format("Page out of range, page: {} page size: {}, len: {}", page_, page_size_, filtered_));
  }
  call_.write(
      fmt::format(R"(,"filtered_count":{},"item_count":{},"page":{},"page_count":{},"page_size":{},"total_count":{}}})",
                  filtered_, written_, page_, (filtered_ + page_size_ - 1) / page_size_, page_size_, total_));
}

void Listing::write(std::string_view item) {
  if (written_++ > 0) call_.write(",");
  call_.write(item);
}

void reply_with_columns(Call& call, json::object object) { call.reply(columns_of(call, std::move(object))); }

}  // namespace leveret::http
