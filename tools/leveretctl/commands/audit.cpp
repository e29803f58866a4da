#include "tools/leveretctl/commands/commands.h"

namespace leveret::ctl {
namespace {

struct AuditOptions {
  std::uint64_t count = 50;
  ApiClient::Query query;
};

void show_audit(Context& context, const AuditOptions& options) {
  ApiClient::Query query = options.query;
  if (context.chosen_vhost) query["vhost"] = *context.chosen_vhost;
  json::value answer = context.api().get({"audit"}, query);
  json::array& entries = answer.as_array();
  if (entries.size() > options.count) entries.resize(options.count);
  if (!context.wants_json) show_as_times(entries, "time");
  context.show(answer, {"time", "event", "user", "from", "details"});
}

}  // namespace

void add_audit_command(CLI::App& app, Context& context) {
  const Command audit =
      add_command(app, "audit", "Show the latest changes and sign-ins, the newest first", context, show_audit);
  add_parsed(audit.app, "-n,--count", audit.options.count, parse_count<1>, "How many; 50 if left out")->type_name("N");
  add_query_option(audit.app, "search", audit.options.query, "Only entries with this text, in any case");
}

}  // namespace leveret::ctl
