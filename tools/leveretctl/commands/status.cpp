#include "tools/leveretctl/commands/commands.h"

namespace leveret::ctl {
namespace {

struct StatusOptions {};

void show_status(Context& context, const StatusOptions&) {
  json::object status = context.api().get({"overview"}).as_object();
  std::string alarm;
  try {
    std::ignore = context.api().get({"health", "checks", "alarms"});
  } catch (const std::runtime_error& error) {
    alarm = error.what();
  }
  status["healthy"] = alarm.empty();

  const auto at = [whole = json::value(status)](std::string_view pointer) {
    json::error_code absent;
    const json::value* value = whole.find_pointer(pointer, absent);
    return value != nullptr ? plain_text(*value) : "0";
  };
  if (context.wants_json) {
    print_line(serialize(status));
  } else {
    print_fact("Broker", fmt::format("{} {} on {}", at("/product_name"), at("/product_version"), at("/node")));
    if (at("/clustered") == "true")
      print_fact("Cluster", fmt::format("{}, led by {}", at("/cluster_name"), at("/node")));
    print_fact("Health", alarm.empty() ? "ok" : "alarm");
    print_fact("Clients", fmt::format("{} connections, {} channels, {} consumers", at("/object_totals/connections"),
                                      at("/object_totals/channels"), at("/object_totals/consumers")));
    print_fact("Topology",
               fmt::format("{} exchanges, {} queues", at("/object_totals/exchanges"), at("/object_totals/queues")));
    print_fact("Messages",
               fmt::format("{} in all: {} ready, {} unacknowledged", at("/queue_totals/messages"),
                           at("/queue_totals/messages_ready"), at("/queue_totals/messages_unacknowledged")));
    print_fact("Rates", fmt::format("{}/s published, {}/s delivered", at("/message_stats/publish_details/rate"),
                                    at("/message_stats/deliver_get_details/rate")));
  }
  if (!alarm.empty()) throw std::runtime_error(alarm);
}

}  // namespace

void add_status_command(CLI::App& app, Context& context) {
  add_command(app, "status", "Show the broker's health and totals; fails during an alarm", context, show_status);
}

}  // namespace leveret::ctl
