#include "server/http/api/handlers.h"
#include "server/http/json_text.h"
#include "server/http/listing.h"

namespace leveret::http {
namespace {

json::object audit_json(const AuditTrail::Entry& entry) {
  return {{"number", entry.number},
          {"time", to_json(entry.time)},
          {"event", entry.event},
          {"user", text_or_null(entry.actor.user)},
          {"from", text_or_null(entry.actor.address)},
          {"details", to_json(entry.details.view())}};
}

}  // namespace

// An entry of no virtual host, such as a change to a user, bears on each of them.
Task list_audit_trail(Call& call) {
  Listing listing(call);
  const TextFilter search(call, "search");
  for (std::uint64_t number = UINT64_MAX; const AuditTrail::Entry* entry = call.node.audit_trail.before(number);) {
    number = entry->number;
    const auto host = entry->details.view()["vhost"].as_text();
    if ((!host || query_allows(call, "vhost", host)) &&
        search.passes_any({entry->event, entry->actor.user, entry->actor.address, entry->details.view().bytes()}))
      listing.add(entry->event, [&] { return audit_json(*entry); });
    if (call.is_turn_over()) co_await call.pause();
  }
  co_await listing.finish();
}

}  // namespace leveret::http
