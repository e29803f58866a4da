#include "server/broker/pattern.h"

// The matcher gives up after this many steps. Its own bound would let one name hold the broker thread for seconds.
#define BOOST_REGEX_MAX_STATE_COUNT 100000
#include <boost/regex.hpp>
#include <stdexcept>

#include "server/broker/log.h"

namespace leveret {

struct Pattern::Compiled {
  boost::regex expression;
};

Pattern::Pattern(std::string_view text) : text_(text) {
  try {
    // As in PCRE, a line break in a name is not its start or end, and a dot does not match it.
    constexpr auto syntax = boost::regex::perl | boost::regex::no_mod_m | boost::regex::no_mod_s;
    compiled_ = std::make_shared<Compiled>(Compiled{boost::regex(text_, syntax)});
  } catch (const std::runtime_error& error) {
    throw std::invalid_argument(error.what());
  }
}

bool Pattern::matches(std::string_view name) const {
  try {
    return boost::regex_search(name.begin(), name.end(), compiled_->expression);
  } catch (const std::runtime_error&) {
    log::peer_warning("the pattern '{}' takes too long on '{}', which counts as no match", text_, name);
    return false;
  }
}

}  // namespace leveret
