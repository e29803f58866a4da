#pragma once

#include <array>
#include <string_view>

#include "server/http/call.h"

namespace leveret::http {

// A sign that a queue's messages are not being worked off; see docs/observing.md.
struct QueueProblem {
  std::string_view name;
  bool (*test)(const Call& call, Queue& queue);

  [[nodiscard]] bool is_found_in(const Call& call, Queue& queue) const;
};

extern const std::array<QueueProblem, 4> queue_problems;

// Returns the problem that the query's `problem` names, or null if it names none.
[[nodiscard]] const QueueProblem* problem_in_query(const Call& call);

}  // namespace leveret::http
