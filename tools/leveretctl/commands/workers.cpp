#include <random>

#include "tools/leveretctl/commands/commands.h"
#include "tools/leveretctl/worker/control.h"

namespace leveret::ctl {

// Shows and tunes the workers that have names.
namespace {

struct WorkersOptions {
  std::string name;
  json::object settings;
  bool resets = false;
};

json::array running_workers(AmqpLink& link) {
  if (!link.is_to_leveret()) throw std::runtime_error("workers can be seen and tuned only on Leveret");
  declare_worker_exchanges(link);
  std::vector<json::object> states = read_documents(link, state_exchange, "#", false);
  std::ranges::sort(states, {}, [](json::object state) { return plain_text(state["name"]); });
  return json::value_from(states).as_array();
}

void list_workers(Context& context, const WorkersOptions&) {
  AmqpLink link(context.amqp_address());
  json::array workers = running_workers(link);
  if (!context.wants_json) {
    for (const char* member : {"until", "changed_at"}) show_as_times(workers, member);
  }
  context.show(workers, {"name", "queue", "host", "pid", "status", "running", "succeeded", "retried", "rejected",
                         "concurrency", "rate", "batch", "until", "changed_at"});
}

// Each command sends a merge patch, and so leaves the other settings as they are.
void change_worker(Context& context, const WorkersOptions& options) {
  if (options.settings.empty() && !options.resets) throw std::runtime_error("give a setting to change, or --reset");
  AmqpLink link(context.amqp_address());
  const bool is_absent = std::ranges::none_of(
      running_workers(link), [&](json::value state) { return plain_text(state.get_object()["name"]) == options.name; });
  const std::string absent = fmt::format("no worker named '{}' is running", options.name);
  if (is_absent && options.settings.contains("stop")) throw std::runtime_error(absent);
  json::object properties{{"content_type", "application/json"}};
  if (!options.resets) properties["headers"] = json::object({{"x-lvc-op", "merge"}});
  link.use_confirms();
  link.publish({settings_exchange, options.name}, serialize(options.settings), properties);
  if (link.await_confirms().refused > 0)
    throw std::runtime_error("the broker refused the change; try again with 'workers set --reset'");
  if (is_absent) report(absent + "; one that starts will have this setting");
}

std::int64_t parse_end_time(const std::string& text) {
  return text == "never" ? 0 : parse_time(text).time_since_epoch().count();
}

}  // namespace

void add_workers_commands(CLI::App& app, Context& context) {
  CLI::App& group = add_group(app, "workers", "List, pause, resume, stop or tune the workers that have a --name");
  add_command(group, "list", "Show each running worker's state", context, list_workers);
  const auto add = [&](const char* name, const char* help, json::object settings) {
    const Command command = add_command(group, name, help, context, change_worker);
    add_name(command.app, "NAME", command.options.name, "Every worker that has it is affected");
    command.options.settings = std::move(settings);
    return command;
  };
  add("pause", "Have it start no more jobs, even after a restart", {{"paused", true}});
  add("resume", "Have it go on", {{"paused", false}});
  add("stop", "Have it finish what it holds, and exit", {{"stop", std::random_device()()}});

  const Command set = add("set", "Change its settings, which then count over its own options", {});
  const auto add_setting = [&](const std::string& name, auto parse, const char* kind, const char* help) {
    const auto record = [&settings = set.options.settings, name, parse](const std::string& text) {
      return settings[name] = parse(text);
    };
    add_parsed(set.app, "--" + name, std::ignore, record, help)->type_name(kind);
  };
  add_setting("concurrency", parse_count<1, Tuning::most_concurrency>, "N", "Jobs at a time");
  add_setting("rate", parse_rate, "RATE", "Messages a second; 0 for no limit");
  add_setting("batch", parse_count<0, Tuning::largest_batch>, "N",
              "Messages in each job's JSON array; 0 for single messages");
  add_setting("until", parse_end_time, "TIME", "When to stop, or never");
  set.app.add_flag("--reset", set.options.resets, "First forget all that has been set, a pause included");
}

}  // namespace leveret::ctl
