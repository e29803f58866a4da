#include "common/numbers.h"
#include "common/utf8.h"
#include "tools/leveretctl/amqp_link.h"
#include "tools/leveretctl/commands/cache_events.h"
#include "tools/leveretctl/commands/commands.h"
#include "tools/leveretctl/commands/message_options.h"
#include "tools/leveretctl/commands/payload_column.h"
#include "tools/leveretctl/lines.h"

namespace leveret::ctl {
namespace {

constexpr std::uint64_t most_history = 1000;
// An increment that has had no answer for this long may have gone to an exchange that gives none.
constexpr std::chrono::milliseconds usual_answer_time{250};

struct ValueOptions {
  std::string exchange;
  std::optional<std::string> key;
  std::optional<std::string> pattern;
  std::optional<std::string> value;
  std::optional<std::uint64_t> revision;
  std::optional<std::uint64_t> since;
  std::optional<std::uint64_t> history;
  std::int64_t amount = 1;
  std::chrono::milliseconds timeout = std::chrono::seconds(30);
  bool merges = false;
  MessageOptions message;

  [[nodiscard]] ApiClient::Path exchange_path(const Context& context) const {
    return {"exchanges", context.vhost(), exchange};
  }
  [[nodiscard]] ApiClient::Path path(const Context& context) const {
    ApiClient::Path segments{"exchanges", context.vhost(), exchange, "values"};
    if (key) segments.push_back(*key);
    return segments;
  }
};

std::int64_t parse_amount(const std::string& text) {
  const bool has_plus = text.starts_with('+') && !text.starts_with("+-");
  if (const auto number = parse_number<std::int64_t>(text.substr(has_plus ? 1 : 0))) return *number;
  throw std::invalid_argument(fmt::format("'{}' is not a 64-bit integer", text));
}

// `exchange` is the API's object, and is empty if that could not be asked.
void check_is_cache(json::object exchange, const ValueOptions& options) {
  if (!exchange.empty() && exchange["type"] != "x-lvc")
    throw std::runtime_error(
        fmt::format("exchange '{}' is of type {}, not x-lvc", options.exchange, plain_text(exchange["type"])));
}

// Returns a complaint if the exchange takes the pattern for one key. Its subscriber would hear nothing.
std::optional<std::string> unused_wildcards(json::object exchange, const std::string& pattern) {
  if (pattern.find_first_of("*#") == std::string::npos || exchange["type"] != "x-lvc" ||
      exchange["arguments"].as_object()["x-lvc-match"] == "topic")
    return std::nullopt;
  return fmt::format("'{}' matches only itself, as exchange '{}' lacks x-lvc-match=topic", pattern,
                     plain_text(exchange["name"]));
}

// The queue does not conflate, since that would drop a key's history and put revisions out of order.
void print_cache_events(Context& context, AmqpLink& link, const ValueOptions& options, bool stays) {
  json::object arguments{{"x-lvc-end-marker", true}};
  if (!stays) arguments["x-lvc-snapshot"] = "only";
  if (options.since) arguments["x-lvc-since"] = static_cast<std::int64_t>(*options.since);
  if (options.history) arguments["x-lvc-history"] = static_cast<std::int64_t>(*options.history);
  link.subscribe(options.exchange, options.key.value_or(options.pattern.value_or("#")), {}, arguments);
  CacheEvents events(options.exchange, context.wants_json);
  while (stays || !events.has_snapshot_ended()) {
    const auto delivery = link.await_delivery();
    if (!delivery) return;
    // The exchange may take a key that has a wildcard in it for a pattern.
    if (!options.key || delivery->routing_key == *options.key || CacheEvents::is_marker(*delivery))
      events.print(*delivery);
  }
}

void read_changes(Context& context, const ValueOptions& options) {
  const json::object exchange = context.api().get(options.exchange_path(context)).as_object();
  check_is_cache(exchange, options);
  if (const auto complaint = options.key ? std::nullopt : unused_wildcards(exchange, options.pattern.value_or("#")))
    throw std::runtime_error(*complaint + "; --since can read only one of its keys at a time");
  AmqpLink link(context.amqp_address());
  print_cache_events(context, link, options, false);
}

void get_value(Context& context, const ValueOptions& options) {
  if (options.since) return read_changes(context, options);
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

Delivery await_increment_answer(Context& context, AmqpLink& link, const ValueOptions& options) {
  const Clock::time_point sent = Clock::now();
  const Clock::time_point deadline = options.timeout.count() == 0 ? Clock::time_point::max() : sent + options.timeout;
  if (auto answer = link.await_delivery(std::min(deadline, sent + usual_answer_time))) return std::move(*answer);
  check_is_cache(context.try_get(options.exchange_path(context)), options);
  if (auto answer = link.await_delivery(deadline)) return std::move(*answer);
  throw std::runtime_error(
      fmt::format("no answer within --timeout: the increment may yet be applied, unless exchange '{}' is not x-lvc",
                  options.exchange));
}

void increment_value(Context& context, const ValueOptions& options) {
  json::object headers{{"x-lvc-op", "increment"}, {"x-lvc-reply", true}};
  if (options.revision) headers["x-lvc-if-revision"] = static_cast<std::int64_t>(*options.revision);
  json::object properties = options.message.properties(headers);
  properties["reply_to"] = direct_reply_queue;
  const std::string key = options.key.value_or("");
  AmqpLink link(context.amqp_address());
  link.consume_replies();
  link.publish({options.exchange, key}, std::to_string(options.amount), properties);

  const Delivery answer = await_increment_answer(context, link, options);
  const json::value result = answer.header("x-lvc-result");
  const json::value revision = answer.header("x-lvc-revision");
  if (result == "conflict")
    throw std::runtime_error(revision == 0 ? "the key is absent" : "the key is at revision " + plain_text(revision));
  if (result == "refused") throw std::runtime_error(plain_text(answer.header("x-lvc-error")));
  if (result != "applied" && result != "unchanged")
    throw std::runtime_error(fmt::format("the answer is not a cache's: is exchange '{}' x-lvc?", options.exchange));
  context.show_result(
      {{"key", as_utf8(key)}, {"sum", parse_amount(answer.body)}, {"revision", revision}, {"result", result}},
      answer.body);
}

void show_history(Context& context, const ValueOptions& options) {
  ApiClient::Path path = options.path(context);
  path.emplace_back("history");
  ApiClient::Query query;
  if (options.history) query["count"] = std::to_string(*options.history);
  if (!context.wants_json) query["truncate"] = std::to_string(shown_payload_bytes);
  json::value changes = context.api().get(path, query);
  if (!context.wants_json) {
    mark_payloads(changes.as_array());
    show_as_times(changes.as_array(), "updated_at");
  }
  context.show(changes, {"revision", "updated_at", "deleted", "payload_bytes", "payload"});
}

void list_values(Context& context, const ValueOptions& options) {
  if (options.since) return read_changes(context, options);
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

// A plain watch's queue conflates, so that a slow terminal shows current values and leaves no backlog.
void watch_values(Context& context, const ValueOptions& options) {
  AmqpLink link(context.amqp_address());
  const std::string pattern = options.pattern.value_or("#");
  const bool replays = options.since || options.history;
  if (replays || pattern.find_first_of("*#") != std::string::npos) {
    const json::object exchange = context.try_get(options.exchange_path(context));
    if (replays) check_is_cache(exchange, options);
    if (const auto complaint = unused_wildcards(exchange, pattern)) report(*complaint);
  }
  catch_stop_signals();
  if (replays) return print_cache_events(context, link, options, true);
  link.subscribe(options.exchange, pattern, {{"x-conflate", true}}, {{"x-lvc-values-only", true}});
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
  CLI::App& group =
      add_group(app, "lvc", "Read, change or watch the last values of an x-lvc exchange, and their history");
  const auto add = [&](const char* name, const char* help, void (*run)(Context&, const ValueOptions&)) {
    const Command command = add_command(group, name, help, context, run);
    add_name(command.app, "EXCHANGE", command.options.exchange, "");
    return command;
  };
  const auto add_key = [](const Command<ValueOptions>& command) {
    return command.app.add_option("KEY", command.options.key, "")->type_name("");
  };

  const auto add_since = [](const Command<ValueOptions>& command) {
    add_parsed(command.app, "--since", command.options.since, parse_count<>,
               "Print what has changed after this revision, and the next one to give; start with 0")
        ->type_name("REVISION");
  };
  const auto add_condition = [](const Command<ValueOptions>& command) {
    add_parsed(command.app, "--if-revision", command.options.revision, parse_count<>,
               "Only if the key is at this revision, or for 0 is absent")
        ->type_name("N");
  };

  const Command get = add("get", "Print a key's value; fails if it has none", get_value);
  add_key(get)->required();
  add_since(get);

  const Command set = add("set", "Set a key's value, and wait for the confirm", set_value);
  add_key(set)->required();
  set.app.add_option("VALUE", set.options.value, "Without it, all of standard input")->type_name("");
  set.app.add_flag("--merge", set.options.merges, "The value is a JSON merge patch");
  add_condition(set);
  set.options.message.add_to(set.app);

  const Command increment =
      add("increment", "Add to a key's integer value, or to 0, and print the sum", increment_value);
  add_key(increment)->required();
  add_parsed(increment.app, "AMOUNT", increment.options.amount, parse_amount, "It may be negative; 1 if left out")
      ->type_name("");
  add_condition(increment);
  add_parsed(increment.app, "--timeout", increment.options.timeout, parse_duration,
             "How long to wait for the answer; 30s if left out, and 0 for ever")
      ->type_name("DURATION");
  increment.options.message.add_to(increment.app);
  // The answer has to come back to this command.
  increment.app.remove_option(increment.app.get_option("--reply-to"));

  const Command history = add("history", "Show a key's last changes, oldest first", show_history);
  add_key(history)->required();
  add_parsed(history.app, "-n,--count", history.options.history, parse_count<1>,
             "Only the last N; all that are kept if left out")
      ->type_name("N");

  const Command list = add("list", "List values", list_values);
  list.app.add_option("PATTERN", list.options.pattern, "A topic pattern, such as 'fx.*'")->type_name("");
  add_since(list);

  const Command watch =
      add("watch", "Print the current values, and then each key's newest as it changes", watch_values);
  watch.app
      .add_option("PATTERN", watch.options.pattern,
                  "A key. With x-lvc-match=topic it may be a pattern, and is '#' if left out")
      ->type_name("");
  add_since(watch);
  add_parsed(watch.app, "--history", watch.options.history, parse_count<1, most_history>,
             "Begin with up to N changes of each key, and then skip none")
      ->type_name("N");

  const Command remove = add("delete", "Delete a key, or all that match a pattern", delete_values);
  remove.app.add_option("--pattern", remove.options.pattern, "A topic pattern; '#' is every key")
      ->excludes(add_key(remove));
}

}  // namespace leveret::ctl
