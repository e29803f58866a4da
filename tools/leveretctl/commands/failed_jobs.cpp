#include "tools/leveretctl/commands/commands.h"
#include "tools/leveretctl/commands/payload_column.h"

namespace leveret::ctl {

// failed, retry and discard.
namespace {

struct FailedOptions {
  std::string queue;
  ApiClient::Query query;
};

struct ChosenJobs {
  std::string queue;
  std::vector<std::string> ids;
  bool delayed = false;
};

// A queue with no group still has a row, since the part of it that was not read may have some.
void list_failure_groups(Context& context, const ApiClient::Query& query) {
  const json::value queues = context.api().get({"failed-jobs", context.vhost()}, query);
  json::array rows;
  for (const json::value& queue : queues.as_array()) {
    json::array groups = queue.at("groups").as_array();
    if (groups.empty()) groups.emplace_back(json::object());
    for (json::value& group : groups) {
      group.as_object().insert({{"queue", queue.at("name")}, {"state", queue.at("state")}});
      rows.push_back(std::move(group));
    }
    if (queue.at("scanned").to_number<std::uint64_t>() < queue.at("messages").to_number<std::uint64_t>()) {
      report(fmt::format("read {} of the {} messages in '{}'; see --scan", plain_text(queue.at("scanned")),
                         plain_text(queue.at("messages")), plain_text(queue.at("name"))));
    }
  }
  const json::value holding = context.api().get({"queues", context.vhost()},
                                                {{"problem", "held_dead_letters"}, {"columns", "name,messages_dlx"}});
  for (const json::value& queue : holding.as_array()) {
    report(fmt::format("'{}' also holds {} dead letters that no queue has taken", plain_text(queue.at("name")),
                       plain_text(queue.at("messages_dlx"))));
  }
  context.show(context.wants_json ? queues.as_array() : rows, {"queue", "state", "jobs", "origin", "reason"});
}

void list_failed(Context& context, const FailedOptions& options) {
  if (options.queue.empty()) return list_failure_groups(context, options.query);
  ApiClient::Query query = options.query;
  if (!context.wants_json) query["truncate"] = std::to_string(shown_payload_bytes);
  json::value jobs = context.api().get({"queues", context.vhost(), options.queue, "failed-jobs"}, query);
  if (context.wants_json) return print_line(serialize(jobs));
  mark_payloads(jobs.as_array());
  for (json::value& job : jobs.as_array()) {
    const json::object failure = job.at("failure").as_object();
    for (const auto& [name, value] : failure) job.as_object()[name] = value;
  }
  print_table(jobs.as_array(), {"id", "origin", "attempts", "reason", "payload"});
}

// `done` is the answer's count of the jobs that were acted on.
void act_on_jobs(Context& context, const ChosenJobs& jobs, const char* action, const char* done,
                 json::object request = {}) {
  request["ids"] = json::array(jobs.ids.begin(), jobs.ids.end());
  const json::value answer = context.api().send("POST", {"queues", context.vhost(), jobs.queue, action}, request);
  const auto count = answer.at(done).to_number<std::size_t>();
  context.show_result(answer, fmt::format("{} {}", done, count));
  if (count == jobs.ids.size()) return;
  const json::value* reason = answer.as_object().if_contains("reason");
  throw std::runtime_error(
      fmt::format("{} of {} not {}: {}", jobs.ids.size() - count, jobs.ids.size(), done,
                  reason != nullptr ? plain_text(*reason) : fmt::format("not found in '{}'", jobs.queue)));
}

void retry_jobs(Context& context, const ChosenJobs& jobs) {
  if (jobs.delayed) return act_on_jobs(context, jobs, "retry", "retried");
  act_on_jobs(context, jobs, "move", "moved", json::object({{"to_origin", true}}));
}

void discard_jobs(Context& context, const ChosenJobs& jobs) { act_on_jobs(context, jobs, "discard", "discarded"); }

}  // namespace

void add_failed_job_commands(CLI::App& app, Context& context) {
  const Command failed =
      add_command(app, "failed", "Count failed jobs by queue and reason, or list one queue's", context, list_failed);
  ApiClient::Query& query = failed.options.query;
  CLI::Option* queue = add_name(failed.app, "QUEUE", failed.options.queue, "List its jobs, with ids")->required(false);
  add_query_option(failed.app, "search", query, "Only jobs with this text in their key, properties or payload");
  add_query_option(failed.app, "scan", query, "How many messages of a queue to read; at most 10000 if left out")
      ->type_name("N");
  add_query_option(failed.app, "origin", query, "Only jobs that failed in this queue")->needs(queue);
  add_query_option(failed.app, "reason", query, "Only jobs that failed for this reason")->needs(queue);
  failed.app.add_flag_callback(
                "--delayed", [&query] { query["delayed"] = "true"; }, "The retries that are waiting")
      ->needs(queue);

  const auto add = [&](const char* name, const char* help, void (*run)(Context&, const ChosenJobs&)) {
    const Command command = add_command(app, name, help, context, run);
    add_name(command.app, "QUEUE", command.options.queue, "The queue that holds them");
    command.app.add_option("ID", command.options.ids, "Up to 1000, from failed QUEUE")->required()->type_name("");
    return command;
  };
  const Command retry = add("retry", "Return failed jobs, by id, to the queue where they failed", retry_jobs);
  retry.app.add_flag("--delayed", retry.options.delayed, "They are waiting retries; end their wait");
  add("discard", "Discard ready messages or waiting retries, by id", discard_jobs);
}

}  // namespace leveret::ctl
