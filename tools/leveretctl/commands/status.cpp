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
    return value != nullptr ? printable(plain_text(*value)) : "0";
  };
  const auto line = [](std::string_view name, const std::string& text) {
    print_line(fmt::format("{:<13}{}", name, text));
  };
  if (context.wants_json) {
    print_line(serialize(status));
  } else {
    line("Broker", fmt::format("{} {} on {}", at("/product_name"), at("/product_version"), at("/node")));
    line("Health", alarm.empty() ? "ok" : "alarm");
    line("Clients", fmt::format("{} connections, {} channels, {} consumers", at("/object_totals/connections"),
                                at("/object_totals/channels"), at("/object_totals/consumers")));
    line("Topology",
         fmt::format("{} exchanges, {} queues", at("/object_totals/exchanges"), at("/object_totals/queues")));
    line("Messages", fmt::format("{} in all: {} ready, {} unacknowledged", at("/queue_totals/messages"),
                                 at("/queue_totals/messages_ready"), at("/queue_totals/messages_unacknowledged")));
    line("Rates", fmt::format("{}/s published, {}/s delivered", at("/message_stats/publish_details/rate"),
                              at("/message_stats/deliver_get_details/rate")));
  }
  if (!alarm.empty()) throw std::runtime_error(alarm);
}

}  // namespace

void add_status_command(CLI::App& app, Context& context) {
  add_command(app, "status", "Show the broker's health and totals; fails during an alarm", context, show_status);
}

}  // namespace leveret::ctl
