#include "tools/leveretctl/commands/commands.h"
#include "tools/leveretctl/commands/message_options.h"

namespace leveret::ctl {
namespace {

struct ExplainOptions {
  std::string exchange;
  std::string key;
  MessageOptions message;
};

// What a hop's or a queue's line ends with: how the message gets there, and the broker's note.
std::string way_and_note(json::object place) {
  std::string text;
  if (place["via"] == "alternate-exchange") {
    text = ", as the alternate exchange";
  } else if (!place["binding_key"].is_null()) {
    text = fmt::format(", by '{}'", plain_text(place["binding_key"]));
  }
  if (place.contains("bindings"))
    text += fmt::format(", bindings matched: {} of {}", plain_text(place["matched"]), plain_text(place["bindings"]));
  return place["note"].is_null() ? text : fmt::format("{}; {}", text, plain_text(place["note"]));
}

// Prints a hop, and below it the places that it leads to. Only later hops can be among them, so a cycle ends.
void print_hop(const json::value& answer, std::size_t index, const std::string& indent) {
  const json::array& hops = answer.at("hops").as_array();
  const json::value& hop = hops.at(index);
  const std::string name = plain_text(hop.at("exchange"));
  print_line(indent + printable(fmt::format("exchange '{}' ({}){}", name.empty() ? "amq.default" : name,
                                            plain_text(hop.at("type")), way_and_note(hop.as_object()))));
  const std::string deeper = indent.empty() ? "  -> " : "     " + indent;
  for (const json::value& queue : answer.at("queues").as_array()) {
    if (queue.at("from") != hop.at("exchange")) continue;
    print_line(deeper +
               printable(fmt::format("queue '{}'{}", plain_text(queue.at("name")), way_and_note(queue.as_object()))));
  }
  for (std::size_t next = index + 1; next < hops.size(); ++next) {
    if (hops[next].at("from") == hop.at("exchange")) print_hop(answer, next, deeper);
  }
}

void explain(Context& context, const ExplainOptions& options) {
  const json::value answer = context.api().send(
      "POST", {"exchanges", context.vhost(), options.exchange.empty() ? "amq.default" : options.exchange, "explain"},
      {{"routing_key", options.key}, {"properties", options.message.properties()}});
  const std::string outcome = plain_text(answer.at("outcome"));
  const std::string reason = plain_text(answer.at("reason"));
  const std::string verdict = fmt::format("it would be {}{}{}", outcome, reason.empty() ? "" : ": ", reason);
  const bool is_taken = outcome == "routed" || outcome == "kept";
  if (context.wants_json) {
    print_line(serialize(answer));
  } else {
    if (!answer.at("hops").as_array().empty()) print_hop(answer, 0, "");
    if (is_taken) print_line(printable(verdict));
  }
  if (!is_taken) throw std::runtime_error(verdict);
}

}  // namespace

void add_explain_command(CLI::App& app, Context& context) {
  auto [command, options] =
      add_command(app, "explain", "Show where a message would go, and publish nothing; fails if nothing would take it",
                  context, explain);
  command.add_option("KEY", options.key, "The routing key: without --exchange, a queue's name")
      ->required()
      ->type_name("");
  command.add_option("-e,--exchange", options.exchange, "The exchange")->type_name("NAME");
  options.message.add_to(command);
}

}  // namespace leveret::ctl
