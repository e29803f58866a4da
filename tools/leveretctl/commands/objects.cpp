#include <boost/algorithm/string.hpp>

#include "common/numbers.h"
#include "common/text_file.h"
#include "tools/leveretctl/commands/commands.h"
#include "tools/leveretctl/fields.h"

namespace leveret::ctl {

// list, declare, delete and password.
namespace {

constexpr std::array user_tags{"administrator", "monitoring", "policymaker", "management", "impersonator"};

struct Kind {
  const char* singular;
  const char* plural;
  std::vector<std::string> columns;
  bool is_in_a_vhost = true;
};

const std::vector<Kind>& kinds() {
  static const std::vector<Kind> all{
      {"queue",
       "queues",
       {"name", "type", "durable", "state", "messages_ready", "messages_unacknowledged", "messages_delayed",
        "consumers"}},
      {"exchange", "exchanges", {"name", "type", "durable", "arguments"}},
      {"binding", "bindings", {"source", "destination_type", "destination", "routing_key", "arguments"}},
      {"policy", "policies", {"name", "pattern", "apply-to", "priority", "definition"}},
      {"operator-policy", "operator-policies", {"name", "pattern", "apply-to", "priority", "definition"}},
      {"consumer", "consumers", {"queue.name", "consumer_tag", "prefetch_count", "channel_details.name"}},
      {"connection", "connections", {"name", "user", "vhost", "state", "channels"}, false},
      {"channel",
       "channels",
       {"name", "user", "vhost", "consumer_count", "prefetch_count", "messages_unacknowledged", "messages_unconfirmed"},
       false},
      {"user", "users", {"name", "tags"}, false},
      {"vhost", "vhosts", {"name", "messages", "description"}, false},
      {"permission", "permissions", {"user", "vhost", "configure", "write", "read"}, false},
      {"topic-permission", "topic-permissions", {"user", "vhost", "exchange", "write", "read"}, false},
      {"vhost-limit", "vhost-limits", {"vhost", "value"}, false},
      {"user-limit", "user-limits", {"user", "value"}, false},
      {"backup", "backups", {"name", "modified_at", "bytes", "path"}, false},
  };
  return all;
}

constexpr std::array rights{"configure", "write", "read"};

struct ListOptions {
  const Kind* kind = nullptr;
  std::vector<std::string> columns;
  bool all_vhosts = false;
  ApiClient::Query query;
};

struct ObjectOptions {
  const Kind* kind = nullptr;
  std::string name;
  json::object fields;  // Those that options set by their names in the API.
  std::vector<std::string> arguments;
  ApiClient::Query query;

  [[nodiscard]] ApiClient::Path path(const Context& context) const {
    const bool names_vhost = kind->is_in_a_vhost || kind->plural == std::string_view("permissions");
    return names_vhost ? ApiClient::Path{kind->plural, context.vhost(), name} : ApiClient::Path{kind->plural, name};
  }
};

struct BindingOptions {
  std::string source;
  std::string destination;
  std::string key;
  bool to_exchange = false;
  std::vector<std::string> arguments;

  [[nodiscard]] ApiClient::Path path(const Context& context) const {
    return {"bindings", context.vhost(), "e", source, to_exchange ? "e" : "q", destination};
  }
};

void list_objects(Context& context, const ListOptions& options) {
  ApiClient::Path path{options.kind->plural};
  std::vector<std::string> columns = options.columns.empty() ? options.kind->columns : options.columns;
  for (std::string& column : columns) boost::trim(column);
  if (options.kind->is_in_a_vhost && !options.all_vhosts) path.push_back(context.vhost());
  if (options.all_vhosts && options.columns.empty())
    columns.insert(columns.begin(), columns.front() == "queue.name" ? "queue.vhost" : "vhost");
  ApiClient::Query query = options.query;
  if (!context.wants_json || !options.columns.empty()) query["columns"] = fmt::to_string(fmt::join(columns, ","));
  json::value rows = context.api().get(path, query);
  if (!context.wants_json) show_as_times(rows.as_array(), "modified_at");
  context.show(rows, columns);
}

std::string password_from(const std::string& given) {
  if (given != "-") return given;
  std::string line;
  std::getline(std::cin, line);
  if (line.ends_with('\r')) line.pop_back();
  remove_byte_order_mark(line);
  if (line.empty()) throw std::runtime_error("standard input has no password");
  return line;
}

void change_password(Context& context, const std::string& given) {
  context.api().send("PUT", {"whoami", "password"}, json::object({{"password", password_from(given)}}));
}

// The API replaces the tags with each change, so a new password alone would cost an administrator the role.
json::value present_tags(Context& context, const std::string& name) {
  const json::value users = context.api().get({"users"}, {{"columns", "name,tags"}});
  for (const json::value& user : users.as_array()) {
    if (plain_text(user.at("name")) == name) return user.at("tags");
  }
  return "";
}

// RabbitMQ takes any word as a tag, so an unknown one is no error.
void warn_of_unknown_tags(const std::string& given) {
  std::vector<std::string> tags;
  boost::split(tags, given, boost::is_any_of(", "));
  for (const std::string& tag : tags) {
    if (!tag.empty() && std::ranges::count(user_tags, tag) == 0)
      report(fmt::format("the tag '{}' grants nothing; those that do are {}", tag, fmt::join(user_tags, ", ")));
  }
}

// Changing one right must not widen the others. A new entry, or one that names no right, has all of each.
void add_omitted_rights(Context& context, const std::string& user, json::object& body) {
  const json::value granted = body.empty() ? json::array() : context.api().get({"permissions"});
  for (const json::value& entry : granted.as_array()) {
    if (plain_text(entry.at("user")) != user || plain_text(entry.at("vhost")) != context.vhost()) continue;
    for (const char* right : rights) body.emplace(right, entry.at(right));
  }
  for (const char* right : rights) body.emplace(right, ".*");
}

void declare_object(Context& context, const ObjectOptions& options) {
  json::object body = options.fields;
  const std::string_view kind = options.kind->singular;
  if (kind.ends_with("policy")) body["definition"] = parse_assignments(options.arguments);
  if (kind == "queue" || kind == "exchange") body["arguments"] = parse_assignments(options.arguments);
  if (kind == "queue" && body.contains("type")) body["arguments"].get_object()["x-queue-type"] = body["type"];
  if (kind == "user") body["password"] = password_from(plain_text(body["password"]));
  if (kind == "user" && body.contains("tags")) warn_of_unknown_tags(plain_text(body["tags"]));
  if (kind == "user" && !body.contains("tags")) body["tags"] = present_tags(context, options.name);
  if (kind == "permission") add_omitted_rights(context, options.name, body);
  context.api().send("PUT", options.path(context), body);
}

void delete_object(Context& context, const ObjectOptions& options) {
  const json::value answer = context.api().send("DELETE", options.path(context), nullptr, options.query);
  if (!options.query.contains("close_connections")) return;
  if (answer.is_null()) throw std::runtime_error("the permission is deleted, but this broker closed no connection");
  context.show_result(answer, fmt::format("closed {}", plain_text(answer.at("closed"))));
}

void declare_binding(Context& context, const BindingOptions& options) {
  context.api().send("POST", options.path(context),
                     {{"routing_key", options.key}, {"arguments", parse_assignments(options.arguments)}});
}

void delete_binding(Context& context, const BindingOptions& options) {
  ApiClient::Path path = options.path(context);
  const json::value bindings = context.api().get(path);
  for (const json::value& binding : bindings.as_array()) {
    if (plain_text(binding.at("routing_key")) != options.key ||
        binding.at("arguments") != parse_assignments(options.arguments))
      continue;
    path.push_back(plain_text(binding.at("properties_key")));
    context.api().send("DELETE", path);
    return;
  }
  throw std::runtime_error(fmt::format("no binding from '{}' to '{}' has that key and those arguments", options.source,
                                       options.destination));
}

void add_binding_command(CLI::App& group, Context& context, void (*run)(Context&, const BindingOptions&)) {
  auto [app, options] = add_command(group, "binding", "A binding", context, run);
  add_name(app, "SOURCE", options.source, "The exchange that messages come from");
  add_name(app, "DESTINATION", options.destination, "The queue that they go to");
  app.add_option("KEY", options.key, "The routing key or pattern")->type_name("");
  app.add_flag("--to-exchange", options.to_exchange, "The destination is an exchange");
  add_assignments(app, "-a,--argument", options.arguments, "A binding argument");
}

// Ties options to the fields of a request.
class ObjectCommand {
 public:
  ObjectCommand(CLI::App& group, const std::string& kind, const std::string& help, Context& context,
                void (*run)(Context&, const ObjectOptions&))
      : command_(add_command(group, kind, help, context, run)) {
    command_.options.kind = &*std::ranges::find(kinds(), kind, &Kind::singular);
    add_name(command_.app, kind == "permission" ? "USER" : "NAME", command_.options.name, "");
    if (kind == "permission") command_.app.alias("permissions");
  }

  CLI::Option* text(const std::string& option, const char* field, const std::string& help,
                    const char* otherwise = nullptr) {
    if (otherwise != nullptr) command_.options.fields[field] = otherwise;
    const auto set = [&fields = command_.options.fields, field](const std::string& value) { fields[field] = value; };
    return command_.app.add_option_function<std::string>(option, set, help)
        ->default_str(otherwise != nullptr ? otherwise : "");
  }
  void number(const std::string& option, const char* field, const std::string& help) {
    const auto set = [&fields = command_.options.fields, option, field](const std::string& text) {
      const auto value = parse_number<int>(text);
      if (!value) throw CLI::ValidationError(option, fmt::format("'{}' is not a whole number", text));
      fields[field] = *value;
    };
    command_.app.add_option_function<std::string>(option, set, help)->type_name("N");
  }
  void flag(const std::string& option, const char* field, bool value, const std::string& help) {
    command_.options.fields[field] = !value;
    command_.app.add_flag_callback(
        option, [&fields = command_.options.fields, field, value] { fields[field] = value; }, help);
  }
  void query_flag(const std::string& name, const std::string& help) {
    command_.app.add_flag_callback(
        "--" + boost::replace_all_copy(name, "_", "-"),
        [&query = command_.options.query, name] { query[name] = "true"; }, help);
  }
  CLI::Option* arguments(const std::string& option, const std::string& help) {
    return add_assignments(command_.app, option, command_.options.arguments, help);
  }

 private:
  Command<ObjectOptions> command_;
};

ObjectCommand add_policy_command(CLI::App& group, Context& context, const char* kind, const char* help,
                                 const char* settings_help) {
  ObjectCommand policy(group, kind, help, context, declare_object);
  policy.text("PATTERN", "pattern", "A regular expression for the names that it applies to")->required()->type_name("");
  policy.arguments("SETTING", settings_help)->required()->allow_extra_args();
  policy.number("--priority", "priority", "Of the policies that match, the highest applies");
  return policy;
}

void add_declare_commands(CLI::App& group, Context& context) {
  ObjectCommand queue(group, "queue", "A durable queue", context, declare_object);
  queue.text("--type", "type", "classic, quorum or stream");
  ObjectCommand exchange(group, "exchange", "A durable exchange", context, declare_object);
  exchange.text("--type", "type",
                "direct, topic, fanout, headers, x-lvc, x-delayed-message, x-consistent-hash, x-modulus-hash, "
                "x-random, x-recent-history and so on",
                "direct");
  exchange.flag("--internal", "internal", true, "Only other exchanges may publish to it");
  for (ObjectCommand* command : {&queue, &exchange}) {
    command->flag("--transient", "durable", false, "It does not survive a restart");
    command->flag("--auto-delete", "auto_delete", true, "It goes when its last consumer or binding does");
    command->arguments("-a,--argument", "Such as x-message-ttl=5000; a value that is JSON has that type");
  }
  add_binding_command(group, context, declare_binding);
  add_policy_command(
      group, context, "policy", "A policy, new or changed",
      "Such as max-length=1000 or max-age=7D; for a cache, lvc-ttl, lvc-max-keys, lvc-max-bytes or lvc-history")
      .text("--apply-to", "apply-to", "queues, classic_queues, quorum_queues, streams, exchanges or all", "all");
  add_policy_command(group, context, "operator-policy", "A policy whose limits no policy or argument can raise",
                     "Such as max-length=1000 or message-ttl=60000")
      .text("--apply-to", "apply-to", "queues, classic_queues, quorum_queues or streams", "queues");

  ObjectCommand user(group, "user", "A user, new or changed", context, declare_object);
  user.text("--password", "password", "The password, or - to read it from standard input")->required();
  user.text("--tags", "tags", fmt::format("Any of {}; kept if left out", fmt::join(user_tags, ",")));
  ObjectCommand vhost(group, "vhost", "A virtual host", context, declare_object);
  vhost.text("--description", "description", "What it is for");
  vhost.text("--default-queue-type", "default_queue_type", "classic, quorum or stream");
  ObjectCommand permission(group, "permission", "A user's permissions in the virtual host", context, declare_object);
  for (const char* right : rights)
    permission.text(fmt::format("--{}", right), right,
                    fmt::format("A regular expression for what the user may {}; kept if left out, or else .*", right));
}

void add_delete_commands(CLI::App& group, Context& context) {
  ObjectCommand queue(group, "queue", "A queue, with its messages", context, delete_object);
  queue.query_flag("if-empty", "Fail if it has messages");
  queue.query_flag("if-unused", "Fail if it has consumers");
  ObjectCommand(group, "exchange", "An exchange, with its bindings and what it keeps", context, delete_object)
      .query_flag("if-unused", "Fail if it has bindings");
  add_binding_command(group, context, delete_binding);
  ObjectCommand(group, "permission", "A user's permissions in the virtual host", context, delete_object)
      .query_flag("close_connections", "Close the user's connections to it, whose consumers would otherwise go on");
  for (const auto& [kind, help] : {std::pair{"policy", "A policy"},
                                   {"operator-policy", "An operator policy"},
                                   {"user", "A user, whose connections are closed"},
                                   {"vhost", "A virtual host, with all that is in it"},
                                   {"connection", "A client's connection"}}) {
    std::ignore = ObjectCommand(group, kind, help, context, delete_object);
  }
}

}  // namespace

void add_object_commands(CLI::App& app, Context& context) {
  CLI::App& list = add_group(app, "list", "List queues, exchanges, bindings, policies, users and so on");
  for (const Kind& kind : kinds()) {
    auto [command, options] =
        add_command(list, kind.plural, kind.is_in_a_vhost ? "Those of the virtual host" : "Those of the broker",
                    context, list_objects);
    options.kind = &kind;
    command.add_option("--columns", options.columns, "The API's fields to show, with commas between")
        ->delimiter(',')
        ->type_name("FIELDS");
    if (kind.is_in_a_vhost) command.add_flag("--all-vhosts", options.all_vhosts, "List those of every virtual host");
    if (kind.singular == std::string_view("queue"))
      add_query_option(command, "problem", options.query,
                       "Only those with this: growing, no_consumer, old_messages or held_dead_letters");
  }
  add_declare_commands(add_group(app, "declare", "Make a queue, exchange, binding, policy, user, limit and so on"),
                       context);
  add_delete_commands(add_group(app, "delete", "Delete what declare makes, or close a connection"), context);
  const Command password = add_command(app, "password", "Change your own password", context, change_password);
  add_name(password.app, "PASSWORD", password.options, "The new one, or - to read it from standard input");
}

}  // namespace leveret::ctl
