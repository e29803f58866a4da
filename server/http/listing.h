#pragma once

#include <map>
#include <tuple>

#include "server/http/call.h"
#include "server/topology/pattern.h"

namespace leveret::http {

// Passes what contains the text of one of the query's parameters, in any case. Without that, it passes everything.
class TextFilter {
 public:
  TextFilter(const Call& call, std::string_view parameter);

  // Fails with a 400 if the expression backtracks for too long, since it would do so on every such text.
  [[nodiscard]] bool passes(std::string_view text) const;
  [[nodiscard]] bool passes_any(std::initializer_list<std::string_view> texts) const {
    return std::ranges::any_of(texts, [this](std::string_view text) { return passes(text); });
  }

 private:
  std::optional<Pattern> pattern_;
};

// Whether the query lacks the parameter, or gives it this value.
[[nodiscard]] bool query_allows(const Call& call, std::string_view parameter, std::optional<std::string_view> value);

// Writes a list as the query asks: filtered by `name` and `use_regex`, ordered by `sort` and `sort_reverse`, cut to
// `page` and `page_size`, and with only the `columns`. Unless the list is sorted, it keeps no items in memory, and
// renders only the items that are shown. Items that sort alike stay in the order in which they were added.
class Listing {
 public:
  static constexpr std::uint64_t largest_page = 500;

  explicit Listing(Call& call);

  // Returns an item's value of a field, or null if it has to be rendered for that.
  using FieldReader = std::function<json::value(std::string_view field)>;

  // With `read_field`, a sorted list renders only the items that may come to be on its page.
  void add(std::string_view name, const std::function<json::object()>& render, const FieldReader& read_field = {});
  // Counts an item that the caller knows to be filtered out, or to come after the page.
  void count_unshown(bool passes_filter) {
    ++total_;
    after_page_ += passes_filter ? 1 : 0;
  }
  // Returns the number of items up to the end of the page, or nullopt if the query asks for no page.
  [[nodiscard]] std::optional<std::uint64_t> page_end() const {
    return page_ > 0 ? std::optional(page_ * page_size_) : std::nullopt;
  }
  [[nodiscard]] Task finish();

 private:
  using SortKey = std::tuple<double, std::string, std::uint64_t>;
  struct Order {
    bool is_reversed;
    bool operator()(const SortKey& left, const SortKey& right) const {
      return is_reversed ? right < left : left < right;
    }
  };

  [[nodiscard]] SortKey sort_key(const json::value* value) const;
  [[nodiscard]] bool is_after_page(const SortKey& key) const;

  [[nodiscard]] bool is_on_page(std::uint64_t position) const {
    return page_ == 0 || position / page_size_ + 1 == page_;
  }
  void write(std::string_view item);

  Call& call_;
  TextFilter filter_;
  std::optional<std::string> sort_;
  bool only_reverses_;
  std::uint64_t page_;  // Zero for the whole list.
  std::uint64_t page_size_;
  std::multimap<SortKey, std::string, Order> sorted_;
  std::uint64_t total_ = 0;
  std::uint64_t filtered_ = 0;  // Added items that passed the filter, and so the position of the next item.
  std::uint64_t after_page_ = 0;
  std::uint64_t written_ = 0;
};

// Answers with one object, or those of its fields that the query's `columns` name.
void reply_with_columns(Call& call, json::object object);

}  // namespace leveret::http
