#pragma once

#include <map>

#include "server/http/call.h"
#include "server/topology/pattern.h"

namespace leveret::http {

// Writes a list as the query asks: filtered by `name` and `use_regex`, ordered by `sort` and `sort_reverse`, cut to
// `page` and `page_size`, and with only the `columns`. Unless the list is sorted, it keeps no items in memory, and
// renders only the items that are shown.
class Listing {
 public:
  static constexpr std::uint64_t largest_page = 500;

  explicit Listing(Call& call);

  void add(std::string_view name, const std::function<json::object()>& render);
  // Counts an item that the caller knows to be filtered out, or to come after the page.
  void count_unshown(bool passes_filter) {
    ++total_;
    after_page_ += passes_filter ? 1 : 0;
  }
  // Returns the number of items up to the end of the page, or nullopt if the query asks for no page.
  [[nodiscard]] std::optional<std::uint64_t> page_end() const {
    return page_ > 0 ? std::optional(page_ * page_size_) : std::nullopt;
  }
  [[nodiscard]] bool passes_filter(std::string_view name) const;
  [[nodiscard]] Task finish();

 private:
  using SortKey = std::pair<double, std::string>;

  [[nodiscard]] bool is_on_page(std::uint64_t position) const {
    return page_ == 0 || position / page_size_ + 1 == page_;
  }
  void write(std::string_view item);

  Call& call_;
  std::string name_;
  std::optional<Pattern> pattern_;
  std::optional<std::string> sort_;
  bool reversed_;
  std::uint64_t page_;  // Zero for the whole list.
  std::uint64_t page_size_;
  std::multimap<SortKey, std::string> sorted_;
  std::uint64_t total_ = 0;
  std::uint64_t filtered_ = 0;  // Added items that passed the filter, and so the position of the next item.
  std::uint64_t after_page_ = 0;
  std::uint64_t written_ = 0;
};

// Answers with one object, or those of its fields that the query's `columns` name.
void reply_with_columns(Call& call, json::object object);

}  // namespace leveret::http
