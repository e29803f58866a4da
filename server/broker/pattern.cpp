#include "server/broker/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#define BOOST_REGEX_MAX_STATE_COUNT 100000
#include <array>
#include <boost/regex.hpp>
#include <new>
#include <stdexcept>

#include "server/broker/log.h"
#include "server/broker/pattern_syntax.h"

namespace leveret {
namespace {

using Search = std::function<bool(std::string_view)>;

// PCRE2 counts steps afresh at each place in the name where a match could start, and allows ten million at each.
constexpr std::size_t most_steps_at_one_place = 100'000;
constexpr std::size_t most_steps_in_a_name = 500'000;
constexpr std::uint32_t most_match_kibibytes = 4096;

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

// What a match needs beside its pattern. One serves all of a thread's patterns.
struct Matcher {
  Matcher() {
    if (!limits || !result) throw std::bad_alloc();
    pcre2_set_heap_limit(limits.get(), most_match_kibibytes);
  }

  Owned<pcre2_match_context> limits{pcre2_match_context_create(nullptr), pcre2_match_context_free};
  Owned<pcre2_match_data> result{pcre2_match_data_create(1, nullptr), pcre2_match_data_free};
};

PCRE2_SPTR code_units(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data()); }

std::string pcre2_error_text(int error) {
  std::array<PCRE2_UCHAR, 256> text{};
  pcre2_get_error_message(error, text.data(), text.size());
  return reinterpret_cast<const char*>(text.data());
}

bool pcre2_search(const pcre2_code& code, std::size_t places, std::string_view name) {
  thread_local const Matcher matcher;
  pcre2_set_match_limit(matcher.limits.get(),
                        static_cast<std::uint32_t>(std::min(most_steps_at_one_place, most_steps_in_a_name / places)));
  const int outcome =
      pcre2_match(&code, code_units(name), name.size(), 0, 0, matcher.result.get(), matcher.limits.get());
  if (outcome < 0 && outcome != PCRE2_ERROR_NOMATCH) throw std::runtime_error(pcre2_error_text(outcome));
  return outcome >= 0;
}

// RabbitMQ strips line breaks from names, and Leveret keeps them, so here "^jobs$" must not match "jobs\n".
Search compile_with_pcre2(std::string_view text, std::string& error) {
  const Owned<pcre2_compile_context> context(pcre2_compile_context_create(nullptr), pcre2_compile_context_free);
  if (!context) throw std::bad_alloc();
  pcre2_set_newline(context.get(), PCRE2_NEWLINE_ANYCRLF);

  const std::string spelling = Pcre2Spelling::of(text);
  int cause = 0;
  PCRE2_SIZE offset = 0;
  const std::shared_ptr<pcre2_code> code(
      pcre2_compile(code_units(spelling), spelling.size(), PCRE2_DOLLAR_ENDONLY, &cause, &offset, context.get()),
      pcre2_code_free);
  if (!code) {
    error = pcre2_error_text(cause);
    if (spelling == text) error += fmt::format(" at offset {}", offset);
    return nullptr;
  }
  std::uint32_t options = 0;
  pcre2_pattern_info(code.get(), PCRE2_INFO_ALLOPTIONS, &options);
  return [code, is_anchored = (options & PCRE2_ANCHORED) != 0](std::string_view name) {
    return pcre2_search(*code, is_anchored ? 1 : name.size() + 1, name);
  };
}

// Data and definitions files from a Leveret that matched with Boost.Regex may hold syntax that no other library has,
// such as [[:d:]], \u or [.-\w].
Search compile_with_boost(const std::string& text) {
  try {
    const boost::regex expression(text, boost::regex::perl | boost::regex::no_mod_m | boost::regex::no_mod_s);
    return [expression](std::string_view name) { return boost::regex_search(name.begin(), name.end(), expression); };
  } catch (const std::runtime_error&) {
    return nullptr;
  }
}

}  // namespace

Pattern::Pattern(std::string_view text) : text_(text) {
  std::string error;
  Search search = compile_with_pcre2(text_, error);
  if (!search) search = compile_with_boost(text_);
  if (search) error.clear();
  compiled_ = std::make_shared<Compiled>(Compiled{std::move(search), std::move(error)});
}

bool Pattern::matches(std::string_view name) const {
  if (!compiled_->search) {
    log::peer_warning("the pattern '{}' matches nothing: {}", text_, error());
    return false;
  }
  try {
    return compiled_->search(name);
  } catch (const std::runtime_error& cause) {
    log::peer_warning("the pattern '{}' gave up on '{}', which counts as no match: {}", text_, name, cause.what());
    return false;
  }
}

}  // namespace leveret
