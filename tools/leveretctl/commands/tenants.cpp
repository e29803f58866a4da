#include <boost/algorithm/string/trim.hpp>

#include "common/text_file.h"
#include "tools/leveretctl/commands/commands.h"
#include "tools/leveretctl/commands/hidden_passwords.h"
#include "tools/leveretctl/lines.h"

namespace leveret::ctl {

// Limits, topic permissions and parameters, which list, declare and delete name by more than one word.
namespace {

struct LimitOptions {
  std::string user;  // Empty for a limit of the virtual host.
  std::string name;
  std::string value;

  [[nodiscard]] ApiClient::Path path(const Context& context) const {
    return user.empty() ? ApiClient::Path{"vhost-limits", context.vhost(), name}
                        : ApiClient::Path{"user-limits", user, name};
  }
};

struct TopicPermissionOptions {
  std::string user;
  std::string exchange;
  std::map<std::string, std::string> patterns;
};

struct ParameterOptions {
  std::string component;  // Empty for a global parameter.
  std::string name;
  std::string value;

  [[nodiscard]] ApiClient::Path path(const Context& context) const {
    return component.empty() ? ApiClient::Path{"global-parameters", name}
                             : ApiClient::Path{"parameters", component, context.vhost(), name};
  }
};

struct ParameterListOptions {
  std::string route;
  std::vector<std::string> columns;
};

// The units are powers of 1,024, as in the broker's own options.
std::uint64_t parse_byte_count(const std::string& text) {
  const std::string complaint = fmt::format("'{}' is not a size, such as 4096, 500MB or 10GB", text);
  // CLI11 would read a leading zero as octal, and wrap a negative number round.
  if (text != "0" && (text.front() < '1' || text.front() > '9')) throw std::invalid_argument(complaint);
  try {
    std::string bytes = text;
    const CLI::AsSizeValue to_bytes(false);
    to_bytes(bytes);
    return parse_count(bytes);
  } catch (const std::exception&) {
    throw std::invalid_argument(complaint);
  }
}

void declare_limit(Context& context, const LimitOptions& options) {
  json::object body;
  try {
    body["value"] = options.name.ends_with("-bytes") ? parse_byte_count(options.value) : parse_count(options.value);
  } catch (const std::invalid_argument& error) {
    throw CLI::ValidationError("VALUE", error.what());
  }
  context.api().send("PUT", options.path(context), body);
}

void delete_limit(Context& context, const LimitOptions& options) {
  context.api().send("DELETE", options.path(context));
}

// Changing one pattern must not widen the other.
void declare_topic_permission(Context& context, const TopicPermissionOptions& options) {
  if (options.patterns.empty()) throw CLI::ValidationError("give --write, --read or both");
  json::object body = json::value_from(options.patterns).as_object();
  json::object present{{"write", ".*"}, {"read", ".*"}};
  const json::value granted = context.api().get({"topic-permissions"});
  for (const json::value& entry : granted.as_array()) {
    if (plain_text(entry.at("user")) == options.user && plain_text(entry.at("vhost")) == context.vhost() &&
        plain_text(entry.at("exchange")) == options.exchange)
      present = entry.as_object();
  }
  body.insert({{"exchange", options.exchange}, {"write", present["write"]}, {"read", present["read"]}});
  context.api().send("PUT", {"topic-permissions", context.vhost(), options.user}, body);
}

void delete_topic_permission(Context& context, const TopicPermissionOptions& options) {
  context.api().send("DELETE", {"topic-permissions", context.vhost(), options.user, options.exchange});
}

// Text that starts as an object or an array does is a mistake if it is not JSON. The error leaves out the text, which
// may have a password.
void declare_parameter(Context& context, const ParameterOptions& options) {
  std::string text = options.value == "-" ? whole_standard_input() : options.value;
  remove_byte_order_mark(text);
  boost::trim(text);
  if (text.empty()) throw std::runtime_error("the value is empty");
  json::error_code not_json;
  json::value value = json::parse(text, not_json);
  if (not_json && (text.starts_with('{') || text.starts_with('[')))
    throw std::runtime_error("the value is not valid JSON: " + not_json.message());
  if (not_json) value = text;
  context.api().send("PUT", options.path(context), json::object{{"value", value}});
}

void delete_parameter(Context& context, const ParameterOptions& options) {
  context.api().send("DELETE", options.path(context));
}

void list_parameters(Context& context, const ParameterListOptions& options) {
  json::value parameters = context.api().get({options.route});
  hide_passwords(parameters);
  context.show(parameters, options.columns);
}

void add_limit_commands(CLI::App& group, Context& context, bool declares) {
  const auto run = declares ? declare_limit : delete_limit;
  const auto add_limit = [declares](const Command<LimitOptions>& command, const std::vector<std::string>& names,
                                    const char* value_help) {
    add_name(command.app, "NAME", command.options.name, fmt::to_string(fmt::join(names, ", ")))
        ->check(CLI::IsMember(names).description(""));
    if (declares) add_name(command.app, "VALUE", command.options.value, value_help);
  };
  add_limit(add_command(group, "vhost-limit", "A limit on the virtual host", context, run),
            {"max-connections", "max-queues", "max-stored-bytes", "max-cached-keys"},
            "A number, or for bytes a size such as 10GB");
  const Command of_user = add_command(group, "user-limit", "A limit on a user", context, run);
  add_name(of_user.app, "USER", of_user.options.user, "");
  add_limit(of_user, {"max-connections", "max-channels"}, "A number");
}

void add_topic_permission_command(CLI::App& group, Context& context, bool declares) {
  const Command command =
      add_command(group, "topic-permission", "The keys that a user may use on a topic or x-lvc exchange", context,
                  declares ? declare_topic_permission : delete_topic_permission);
  add_name(command.app, "USER", command.options.user, "");
  add_name(command.app, "EXCHANGE", command.options.exchange, "");
  if (!declares) return;
  for (const std::string right : {"write", "read"}) {
    command.app.add_option_function<std::string>(
        "--" + right,
        [&patterns = command.options.patterns, right](const std::string& text) { patterns[right] = text; },
        fmt::format("A regular expression for the keys that the user may {}; kept if left out, or else .*", right));
  }
}

void add_parameter_commands(CLI::App& group, Context& context, bool declares) {
  const auto run = declares ? declare_parameter : delete_parameter;
  const Command in_vhost = add_command(group, "parameter", "A parameter of the virtual host", context, run);
  add_name(in_vhost.app, "COMPONENT", in_vhost.options.component, "Such as shovel");
  const Command global = add_command(group, "global-parameter", "A parameter of the broker", context, run);
  for (const Command<ParameterOptions>& command : {in_vhost, global}) {
    add_name(command.app, "NAME", command.options.name, "");
    if (declares) add_name(command.app, "VALUE", command.options.value, "JSON or text, or - to read standard input");
  }
}

}  // namespace

// Requires the groups that add_object_commands() makes.
void add_tenant_commands(CLI::App& app, Context& context) {
  const auto add_list = [&](const char* route, std::vector<std::string> columns) {
    add_command(*app.get_subcommand("list"), route, "Those of the broker, with passwords hidden", context,
                list_parameters)
        .options = {route, std::move(columns)};
  };
  add_list("parameters", {"vhost", "component", "name", "value"});
  add_list("global-parameters", {"name", "value"});
  for (const bool declares : {true, false}) {
    CLI::App& group = *app.get_subcommand(declares ? "declare" : "delete");
    add_limit_commands(group, context, declares);
    add_topic_permission_command(group, context, declares);
    add_parameter_commands(group, context, declares);
  }
}

}  // namespace leveret::ctl
