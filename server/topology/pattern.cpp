#include "server/topology/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#define BOOST_REGEX_MAX_STATE_COUNT 100000
#include <array>
#include <boost/regex.hpp>
#include <mutex>
#include <new>
#include <set>
#include <stdexcept>
#include <utility>

#include "common/utf8.h"
#include "server/base/log.h"
#include "server/topology/pattern_syntax.h"

namespace leveret {
namespace {

using Search = std::function<bool(std::string_view)>;

constexpr std::uint32_t most_steps_in_a_name = 500'000;
constexpr std::uint32_t most_match_kibibytes = 4096;

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

// The state that a match needs besides its pattern. All of a thread's patterns share one Matcher.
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

struct Compilation {
  std::shared_ptr<pcre2_code> code;  // Null if compilation failed.
  int cause = 0;
  PCRE2_SIZE offset = 0;
};

// RabbitMQ strips line breaks from names, and Leveret keeps them, so here "^jobs$" must not match "jobs\n".
Compilation compile_spelling(std::string_view spelling, std::uint32_t options) {
  const Owned<pcre2_compile_context> context(pcre2_compile_context_create(nullptr), pcre2_compile_context_free);
  if (!context) throw std::bad_alloc();
  pcre2_set_newline(context.get(), PCRE2_NEWLINE_ANYCRLF);
  Compilation result;
  result.code.reset(pcre2_compile(code_units(spelling), spelling.size(), PCRE2_DOLLAR_ENDONLY | options, &result.cause,
                                  &result.offset, context.get()),
                    pcre2_code_free);
  return result;
}

int count_backtrack(pcre2_callout_block* callout, void* counter) {
  std::uint32_t& backtracks = *static_cast<std::uint32_t*>(counter);
  if ((callout->callout_flags & PCRE2_CALLOUT_BACKTRACK) != 0) ++backtracks;
  return backtracks > most_steps_in_a_name ? PCRE2_ERROR_MATCHLIMIT : 0;
}

int run_match(const pcre2_code& code, std::string_view name, std::size_t most_steps_at_one_place) {
  thread_local const Matcher matcher;
  std::uint32_t backtracks = 0;
  pcre2_set_callout(matcher.limits.get(), count_backtrack, &backtracks);
  pcre2_set_match_limit(matcher.limits.get(), static_cast<std::uint32_t>(most_steps_at_one_place));
  return pcre2_match(&code, code_units(name), name.size(), 0, 0, matcher.result.get(), matcher.limits.get());
}

// PCRE2 counts steps afresh at each place in the name where a match could start. An even share for each place is enough
// for nearly every name. The rest are matched again with callouts, which are slower but count across all places.
bool pcre2_search(const pcre2_code& code, std::string_view spelling, std::size_t places, std::string_view name) {
  int outcome = run_match(code, name, most_steps_in_a_name / places);
  if (outcome == PCRE2_ERROR_MATCHLIMIT && places > 1) {
    const Compilation counted = compile_spelling(spelling, PCRE2_AUTO_CALLOUT);
    if (counted.code) outcome = run_match(*counted.code, name, most_steps_in_a_name);
  }
  if (outcome < 0 && outcome != PCRE2_ERROR_NOMATCH) throw std::runtime_error(pcre2_error_text(outcome));
  return outcome >= 0;
}

Search compile_with_pcre2(std::string_view text, std::string& error) {
  std::string spelling = Pcre2Spelling::of(text);
  const Compilation compiled = compile_spelling(spelling, 0);
  if (!compiled.code) {
    error = pcre2_error_text(compiled.cause);
    if (spelling == text) error += fmt::format(" at offset {}", compiled.offset);
    return nullptr;
  }
  std::uint32_t options = 0;
  pcre2_pattern_info(compiled.code.get(), PCRE2_INFO_ALLOPTIONS, &options);
  const bool is_anchored = (options & PCRE2_ANCHORED) != 0;
  return [code = compiled.code, spelling = std::move(spelling), is_anchored](std::string_view name) {
    return pcre2_search(*code, spelling, is_anchored ? 1 : name.size() + 1, name);
  };
}

// Data and definitions files from a Leveret that matched with Boost.Regex may use syntax that no other library has,
// such as [[:d:]], \u or [.-\w].
Search compile_with_boost(const std::string& text) {
  try {
    const boost::regex expression(text, boost::regex::perl | boost::regex::no_mod_m | boost::regex::no_mod_s);
    return [expression](std::string_view name) { return boost::regex_search(name.begin(), name.end(), expression); };
  } catch (const std::runtime_error&) {
    return nullptr;
  }
}

// Clients can cause this line, but peer_warning() belongs to the broker thread and patterns are compiled on others too.
// So it is logged once for each pattern, and for a bounded number of them.
void warn_of_boost_syntax(const std::string& text, const std::string& error) {
  constexpr std::size_t most_warnings = 1000;
  static std::mutex mutex;
  static std::set<std::size_t> warned;
  const std::scoped_lock lock(mutex);
  if (warned.size() == most_warnings || !warned.insert(std::hash<std::string>()(text)).second) return;
  log::warning("the pattern '{:.500}' is not in PCRE's syntax ({}), so it is read as Boost.Regex reads it", text,
               error);
}

}  // namespace

Pattern::Pattern(std::string_view text) : text_(text) {
  std::string error;
  Search search = compile_with_pcre2(text_, error);
  if (!search) {
    search = compile_with_boost(text_);
    if (search) warn_of_boost_syntax(text_, std::exchange(error, {}));
  }
  compiled_ = std::make_shared<Compiled>(Compiled{std::move(search), std::move(error)});
}

// Text that is not UTF-8 is compared as bytes.
Pattern Pattern::containing(std::string_view text) {
  const std::uint32_t encoding = is_utf8(text) ? PCRE2_UTF | PCRE2_MATCH_INVALID_UTF : 0;
  Compilation compiled;
  compiled.code.reset(pcre2_compile(code_units(text), text.size(), PCRE2_LITERAL | PCRE2_CASELESS | encoding,
                                    &compiled.cause, &compiled.offset, nullptr),
                      pcre2_code_free);
  Compiled result;
  if (compiled.code) {
    pcre2_jit_compile(compiled.code.get(), PCRE2_JIT_COMPLETE);
    result.search = [code = compiled.code](std::string_view name) { return run_match(*code, name, UINT32_MAX) >= 0; };
  } else {
    result.error = pcre2_error_text(compiled.cause);
  }
  Pattern pattern;
  pattern.text_ = text;
  pattern.compiled_ = std::make_shared<Compiled>(std::move(result));
  return pattern;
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
