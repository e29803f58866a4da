#pragma once

#include <variant>

#include "server/http/call.h"

namespace leveret::http {

struct Route {
  // The user tag that a route needs. Monitoring and policymaker each include management; administrator includes all.
  // A feed needs management, or a token of a user who has that.
  enum Tag : std::uint8_t { anyone, feed, management, monitoring, policymaker, administrator };
  // Which node of a cluster answers: the leader, to which the others relay; the node that was asked, without a broker;
  // or the node that was asked, with its broker if it leads. A standalone broker answers all three alike.
  enum Scope : std::uint8_t { leader, node, either };

  Verb method;
  std::string_view path;
  Tag needs;
  std::variant<void (*)(Call&), Task (*)(Call&)> handler;
  Scope scope = leader;
  std::size_t most_body_bytes = 1U << 20U;
};

// Throws a Failure if no route matches the request.
[[nodiscard]] const Route& find_route(Call& call);

}  // namespace leveret::http
