#pragma once

#include <functional>
#include <vector>

#include "server/http/call.h"
#include "server/paging/backlog.h"

namespace leveret::http {

// Answers with the messages that the query asks for. `peek` works like Backlog::peek(), and is called for each batch.
Task write_peeked(Call& call, std::function<bool(PeekCursor&, const Backlog::Viewer&)> peek);
// Returns a viewer that collects a small batch of up to `most`, since a backlog must not change during a peek.
[[nodiscard]] Backlog::Viewer batch_collector(const Call& call, std::vector<PeekedMessage>& batch, std::uint64_t most);

}  // namespace leveret::http
