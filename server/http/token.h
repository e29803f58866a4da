#pragma once

#include <string>
#include <string_view>

#include "server/broker/broker.h"

// A token lets its holder read some of one cache's events in the name of the user who made it. It is its own record:
// the broker stores only the key that signs it.
namespace leveret::http {

struct Grant {
  std::string user;
  storage::Id user_id = 0;  // A later user of the same name has another.
  std::string host;
  std::string exchange;
  std::string pattern;
  TimePoint expires_at;

  // Whether every key that `wanted` matches is granted. It may return false for some patterns that have both wildcards.
  [[nodiscard]] bool covers(std::string_view wanted) const;
};

// Returns text that a URL can have as it is. It is good once the open commit is synced.
[[nodiscard]] std::string write_token(const Grant& grant, Broker& broker);
// Throws a Failure, which never quotes the token, unless the token is the broker's, unexpired, and of a user who
// exists.
[[nodiscard]] Grant read_token(std::string_view token, Broker& broker);

}  // namespace leveret::http
