#pragma once

#include <variant>

#include "server/http/call.h"

namespace leveret::http {

struct Route {
  // The user's tag that it takes. Monitoring and policymaker each include management, and administrator all of them.
  enum Tag : std::uint8_t { anyone, management, monitoring, policymaker, administrator };

  Verb method;
  std::string_view path;
  Tag needs;
  std::variant<void (*)(Call&), Task (*)(Call&)> handler;
  std::size_t most_body_bytes = 1U << 20U;
};

// Throws a Failure if there is none for the request.
[[nodiscard]] const Route& find_route(Call& call);

}  // namespace leveret::http
