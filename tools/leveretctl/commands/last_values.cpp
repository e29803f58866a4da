#include "tools/leveretctl/amqp_link.h"
#include "tools/leveretctl/commands/commands.h"
#include "tools/leveretctl/commands/message_options.h"
#include "tools/leveretctl/commands/payload_column.h"

namespace leveret::ctl {
namespace {

struct ValueOptions {
  std::string exchange;
  std::optional<std::string> key;
  std::optional<std::string> pattern;
  std::optional<std::string> value;
  std::optional<std::uint64_t> revision;
  bool merges = false;
  MessageOptions message;

  [[nodiscard]] ApiClient::Path path(const Context& context) const {
    ApiClient::Path segments{"exchanges", context.vhost(), exchange, "values"};
    if (key) segments.push_back(*key);
    return segments;
  }
};

void get_value(Context& context, const ValueOptions& options) {
  if (context.wants_json) return print_line(serialize(context.api().get(options.path(context))));
  print_body(from_base64(context.api().get(options.path(context), {{"encoding", "base64"}}).at("payload").as_string())
                 .value_or(""));
}

void set_value(Context& context, const ValueOptions& options) {
  json::object headers;
  if (options.merges) headers["x-lvc-op"] = "merge";
  if (options.revision) headers["x-lvc-if-revision"] = static_cast<std::int64_t>(*options.revision);
  AmqpLink link(context.amqp_address());
  link.use_confirms();
  link.publish({options.exchange, options.key.value_or("")}, options.value ? *options.value : whole_standard_input(),
               options.message.properties(headers));
  if (link.await_confirms().refused == 0) return;
  throw std::runtime_error(fmt::format("the broker refused the value: {}{}a bound queue is full",
                                       options.revision ? "the key is at another revision, or " : "",
                                       options.merges ? "the patch or the value is not JSON, or " : ""));
}

void list_values(Context& context, const ValueOptions& options) {
  ApiClient::Query query{{"pattern", options.pattern.value_or("#")}};
  if (context.wants_json) return print_line(context.api().send_text("GET", options.path(context), std::nullopt, query));
  query.insert({{"truncate", std::to_string(shown_payload_bytes)},
                {"columns", "key,revision,age_ms,payload_bytes,payload,payload_encoding"}});
  json::value values = context.api().get(options.path(context), query);
  std::ranges::sort(values.as_array(), {},
                    [](const json::value& value) { return std::string_view(value.at("key").as_string()); });
  mark_payloads(values.as_array());
  context.show(values, {"key", "revision", "age_ms", "payload_bytes", "payload"});
}

// Such a watch would wait in silence. Watching needs no right to the API, so this is passed over if it cannot be asked.
void warn_of_unused_wildcards(Context& context, const ValueOptions& options) {
  const std::string pattern = options.pattern.value_or("#");
  if (pattern.find_first_of("*#") == std::string::npos) return;
  json::object exchange;
  try {
    exchange = context.api().get({"exchanges", context.vhost(), options.exchange}).as_object();
  } catch (const std::runtime_error&) {
    return;
  }
  if (exchange["type"] == "x-lvc" && exchange["arguments"].as_object()["x-lvc-match"] != "topic")
    report(
        fmt::format("'{}' matches only itself, as exchange '{}' lacks x-lvc-match=topic", pattern, options.exchange));
}

// The queue conflates, so that a slow terminal shows current values and leaves no backlog.
void watch_values(Context& context, const ValueOptions& options) {
  AmqpLink link(context.amqp_address());
  warn_of_unused_wildcards(context, options);
  catch_stop_signals();
  link.subscribe(options.exchange, options.pattern.value_or("#"), {{"x-conflate", true}}, {});
  while (const auto update = link.await_delivery()) {
    const bool is_deleted = update->header("x-lvc-op") == "delete";
    print_line(context.wants_json
                   ? serialize(update->to_json())
                   : printable(update->routing_key) + '\t' + (is_deleted ? "(deleted)" : printable(update->body)));
  }
}

void delete_values(Context& context, const ValueOptions& options) {
  if (!options.key && !options.pattern) throw CLI::ValidationError("give a KEY, or --pattern");
  const json::value outcome =
      context.api().send("DELETE", options.path(context), nullptr, {{"pattern", options.pattern.value_or("")}});
  if (options.pattern) context.show_result(outcome, fmt::format("deleted {}", plain_text(outcome.at("deleted"))));
}

}  // namespace

void add_last_value_commands(CLI::App& app, Context& context) {
  CLI::App& group = add_group(app, "lvc", "Get, set, list, watch or delete the last values of an x-lvc exchange");
  const auto add = [&](const char* name, const char* help, void (*run)(Context&, const ValueOptions&)) {
    const Command command = add_command(group, name, help, context, run);
    add_name(command.app, "EXCHANGE", command.options.exchange, "");
    return command;
  };
  const auto add_key = [](const Command<ValueOptions>& command) {
    return command.app.add_option("KEY", command.options.key, "")->type_name("");
  };

  add_key(add("get", "Print a key's value; fails if it has none", get_value))->required();

  const Command set = add("set", "Set a key's value, and wait for the confirm", set_value);
  add_key(set)->required();
  set.app.add_option("VALUE", set.options.value, "Without it, all of standard input")->type_name("");
  set.app.add_flag("--merge", set.options.merges, "The value is a JSON merge patch");
  add_parsed(set.app, "--if-revision", set.options.revision, parse_count<>,
             "Only if the key is at this revision, or for 0 is absent")
      ->type_name("N");
  set.options.message.add_to(set.app);

  const Command list = add("list", "List values", list_values);
  list.app.add_option("PATTERN", list.options.pattern, "A topic pattern, such as 'fx.*'")->type_name("");

  const Command watch =
      add("watch", "Print the current values, and then each key's newest as it changes", watch_values);
  watch.app
      .add_option("PATTERN", watch.options.pattern,
                  "A key. With x-lvc-match=topic it may be a pattern, and is '#' if left out")
      ->type_name("");

  const Command remove = add("delete", "Delete a key, or all that match a pattern", delete_values);
  remove.app.add_option("--pattern", remove.options.pattern, "A topic pattern; '#' is every key")
      ->excludes(add_key(remove));
}

}  // namespace leveret::ctl
