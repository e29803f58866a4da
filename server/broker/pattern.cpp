#include "server/broker/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <array>
#include <new>
#include <stdexcept>
#include "server/broker/log.h"

namespace leveret {
namespace {

// PCRE2's own limit of ten million steps would let one name hold the broker thread for a tenth of a second.
constexpr std::uint32_t most_match_steps = 100'000;
constexpr std::uint32_t most_match_kibibytes = 4096;

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

// What a match needs beside its pattern. One serves all of a thread's patterns.
struct Matcher {
  Matcher() {
    if (!limits || !result) throw std::bad_alloc();
    pcre2_set_match_limit(limits.get(), most_match_steps);
    pcre2_set_heap_limit(limits.get(), most_match_kibibytes);
  }

  Owned<pcre2_match_context> limits{pcre2_match_context_create(nullptr), pcre2_match_context_free};
  Owned<pcre2_match_data> result{pcre2_match_data_create(1, nullptr), pcre2_match_data_free};
};

PCRE2_SPTR code_units(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data()); }

}  // namespace

struct Pattern::Compiled {
  Owned<pcre2_code> code;
};

Pattern::Pattern(std::string_view text) : text_(text) {
  // RabbitMQ's users write classes such as [\w-.], in which the hyphen is a plain character.
  const Owned<pcre2_compile_context> context(pcre2_compile_context_create(nullptr), pcre2_compile_context_free);
  if (!context) throw std::bad_alloc();
  pcre2_set_compile_extra_options(context.get(), PCRE2_EXTRA_BAD_ESCAPE_IS_LITERAL);

  int error = 0;
  PCRE2_SIZE offset = 0;
  Owned<pcre2_code> code(pcre2_compile(code_units(text), text.size(), 0, &error, &offset, context.get()),
                         pcre2_code_free);
  if (!code) {
    std::array<PCRE2_UCHAR, 256> cause{};
    pcre2_get_error_message(error, cause.data(), cause.size());
    throw std::invalid_argument(fmt::format("{} at offset {}", reinterpret_cast<const char*>(cause.data()), offset));
  }
  compiled_ = std::make_shared<Compiled>(Compiled{std::move(code)});
}

bool Pattern::matches(std::string_view name) const {
  thread_local const Matcher matcher;
  const int outcome =
      pcre2_match(compiled_->code.get(), code_units(name), name.size(), 0, 0, matcher.result.get(), matcher.limits.get());
  if (outcome < 0 && outcome != PCRE2_ERROR_NOMATCH)
    log::peer_warning("the pattern '{}' takes too long on '{}', which counts as no match", text_, name);
  return outcome >= 0;
}

}  // namespace leveret
